from pathlib import Path

import pytest

from jaxduel.config import recipe
from jaxduel.config.sweep_file import read_sweep
from tests.engine.small_sweep import TOML


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_model_in_a_grid_goes_by_its_label():
    table = """
        name = "maxinp"
        label = "Ours"
        grid.model = ["logistic", { name = "logistic", exact = true }]
        grid."model.ridge" = [3]
    """
    Path("sweep.toml").write_text(TOML[: TOML.index('name = "uniform"')] + table)
    policies = read_sweep(Path("sweep.toml")).policies
    models = ["Logistic", "Logistic(exact=True)"]
    assert list(policies) == [f"Ours (model={model}, model.ridge=3)" for model in models]
    assert [entry["grid"]["model"] for entry in recipe.entries(policies)] == models
    assert [(p.model.exact, p.model.ridge) for p in policies.values()] == [(False, 3), (True, 3)]


def test_nested_options_and_labels():
    text = """\
        horizon = 10
        n_seeds = 1e3
        envs = [{ name = "Linear", label = "=1+1", n_arms = 7, grid.dim = [2, 3] }]
        [[policies]]
        name = "maxinp"
        model = { name = "logistic", exact = true }
        grid = { model.ridge = [2, 3], eta = [1] }
        [[policies]]
        name = "maxinp"
        model.exact = true
        grid = { "model.ridge" = [2], eta = [1] }
    """
    Path("sweep.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    read = read_sweep(Path("sweep.toml"))
    assert {label: env.dim for label, env in read.envs.items()} == {
        "=1+1 (dim=2)": 2,
        "=1+1 (dim=3)": 3,
    }
    models = [(policy.model.ridge, policy.model.exact) for policy in read.policies.values()]
    assert models == [(2, True), (3, True), (2, True)] and read.options == {"n_seeds": 1000}


def test_options_that_move_together_count_as_one_list():
    Path("sweep.toml").write_text("""
        horizon = 10
        n_seeds = 2
        together = ["n_arms", "dim"]
        policies = [{ name = "uniform" }]
        [[envs]]
        name = "linear"
        grid = { n_arms = [4, 8], theta_norm = [1, 3], dim = [2, 5] }
    """)
    envs = read_sweep(Path("sweep.toml")).envs.values()
    found = [(env.n_arms, env.theta_norm, env.dim) for env in envs]
    assert found == [(4, 1, 2), (4, 3, 2), (8, 1, 5), (8, 3, 5)]


def test_a_label_may_look_like_a_variable_of_release_0_2():
    Path("sweep.toml").write_text(TOML.replace('"uniform"', '"uniform"\nlabel = "$K"'))
    assert "$K" in read_sweep(Path("sweep.toml")).policies
