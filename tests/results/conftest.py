import numpy as np
import pytest
import xarray as xr

from jaxduel.results.results import Results


@pytest.fixture(scope="session")
def make_results():
    """Results whose regret rises evenly to `final[env, policy, seed]`; NaN is a failed run."""

    def make(final, envs=None, policies=None, rounds=(25, 50, 75, 100), grid=None):
        final = np.asarray(final, np.float32)
        regret = final[..., None] * (np.array(rounds) / rounds[-1]).astype(np.float32)
        dims = ("env", "policy", "seed", "round")
        curves = {
            "regret": (dims, regret),
            "simple_regret": (dims, regret / 8),
            "failure": (dims[:3], np.isnan(final).astype(np.int8)),
        }
        coords = {
            "env": envs or [f"env {i}" for i in range(final.shape[0])],
            "policy": policies or [f"policy {i}" for i in range(final.shape[1])],
            "seed": np.arange(final.shape[2]),
            "round": list(rounds),
            **(grid or {}),
        }
        return Results(xr.Dataset(curves, coords), xr.Dataset())

    return make


@pytest.fixture
def swept(make_results):
    grid = {
        "dim": ("env", [3, 5]),
        "eta": ("policy", [-0.5, 1e-6, np.nan]),
        "exact": ("policy", [True, False, None]),
    }
    return make_results(np.arange(24).reshape(2, 3, 4), ["z", "a"], ["y", "b", "u"], grid=grid)
