"""Reads a learner that release 0.2 saved, in format version 1.

The formulas here are that release's defaults, and must not follow later ones. Their order of
operations matters too, since some policies replay a long history only with the same bits.
"""

from functools import partial
from math import ceil, comb, e, log, sqrt
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxduel.core.contract import Model, Policy, Spec
from jaxduel.core.pytree import options
from jaxduel.learner.stepper import constants_of


def migrated(
    header: dict[str, Any], members: dict[str, np.ndarray], policy: Policy, spec: Spec
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the members as version 2 has them.

    A query's id was its number, columns had no names, features were not rescaled, and None stood
    for release 0.2's constant.
    """
    for table in ("rounds", "asks"):
        members = members | {f"{table}.numbers": members[f"{table}.ids"]}
    # Release 0.2 worked them out in a compiled program, and so rounded them as one does.
    constants = jax.jit(partial(constants_of, own=partial(_constants, spec=spec)))(policy)
    constants = jax.tree.map(lambda value: value.item(), constants)
    return header | {"columns": None, "constants": constants}, members


def migrated_recipe(recipe: Any) -> Any:
    """Release 0.2 stated VACDB's `eta` even where `kappa` took its place."""
    if isinstance(recipe, list):
        return list(map(migrated_recipe, recipe))
    if not (isinstance(recipe, dict) and "options" in recipe):
        return recipe
    given = {option: migrated_recipe(value) for option, value in recipe["options"].items()}
    if given.keys() >= {"eta", "n_layers"} and given.get("kappa") is not None:
        given["eta"] = None
    return recipe | {"options": given}


def _constants(node: Policy | Model, spec: Spec) -> dict[str, Any]:
    given = {option: getattr(node, field.name) for option, field in options(node).items()}
    problem = {"K": spec.n_arms, "d": spec.dim or spec.n_arms, "T": int(spec.horizon), "spec": spec}
    shipped = {cls.__name__ for cls in type(node).__mro__ if cls.__module__.startswith("jaxduel.")}
    constants: dict[str, Any] = {}
    for name, option, formula in _DEFAULTS:
        if name in shipped and given.get(option, "absent") is None:
            constants[option] = formula(SimpleNamespace(**given | constants | problem))
    constants = {option: value for option, value in constants.items() if value is not None}
    if "Dex3S" in shipped and "gamma" in constants:  # which excludes these two
        constants |= {"switches": None, "variation": None}
    return constants


def _dex3s_gamma(p: Any) -> Any:
    k_over_t, log_kt = p.K / p.T, log(p.K * p.T)
    if p.switches is None and p.variation is None:
        return sqrt(k_over_t * log_kt)
    phases = 1.0 if p.switches is None else p.switches + 1.0
    drift = (
        0 if p.variation is None else jnp.cbrt(2 * p.variation * k_over_t * log_kt / (e - 1) ** 2)
    )
    return jnp.maximum(drift, jnp.sqrt(k_over_t * (phases * log_kt + e) / (e - 1)))


def _borda_eta(p: Any) -> Any:
    share = p.share if p.switches is None else jnp.minimum(p.switches / p.T, 1)
    rate = jnp.asarray(0 if share is None else share, float)
    cost_over_t = log(p.K) / p.T + rate * (log(p.K) + 1) - jax.scipy.special.xlogy(rate, rate)
    return (cost_over_t / sqrt(p.K)) ** (2 / 3)


def _mdb_gamma(p: Any) -> Any:
    return jnp.minimum(jnp.sqrt((p.switches + 1.0) * p.window / p.T) * (p.K - 1) / 2, 0.5)


def _has_inducing(p: Any) -> bool:
    return bool(p.spec.dim and not p.spec.fixed_arms and p.inducing_points is None)


def _n_inducing(p: Any) -> int | None:
    return {1: 16, 2: 32}.get(p.d, 64) if _has_inducing(p) else None


# A formula reads the problem's K, d and T, the given options, and the constants of earlier rows.
_DEFAULTS: list[tuple[str, str, Any]] = [
    ("ConfidenceRule", "explore_rounds", lambda p: p.d),
    ("CoLSTIM", "threshold", lambda p: p.eta),
    ("CoLSTIM", "independence", lambda p: p.d * log(p.d * p.T)),
    ("VACDB", "n_layers", lambda p: max(1, ((p.T - 1).bit_length() + 1) // 2)),
    ("SAVAGE", "delta", lambda p: 1 / p.T),
    ("Dex3P", "eta", lambda p: 0.95 * sqrt(log(p.K) / p.K / p.T)),
    ("Dex3P", "gamma", lambda p: min(1.0, 1.05 * p.K * sqrt(log(p.K) / p.K / p.T))),
    ("Dex3P", "beta", lambda p: sqrt(log(p.K) / p.K / p.T)),
    ("Dex3S", "gamma", lambda p: jnp.minimum(_dex3s_gamma(p), 1)),
    ("Dex3S", "alpha", lambda p: 1 / p.T),
    ("BordaExp3", "eta", _borda_eta),
    ("BordaExp3", "gamma", lambda p: jnp.clip(jnp.sqrt(p.eta * p.K), 1e-6, 1)),
    ("MDB", "window", lambda p: 2 * ceil(max(8 * log(p.T), sqrt(p.T / comb(p.K, 2))) / 2)),
    ("MDB", "gamma", _mdb_gamma),
    ("DETECT", "explore_rounds", lambda p: ceil(p.K * sqrt(p.T))),
    ("DETECT", "window", lambda p: 2 * ceil(2 * sqrt(p.T / (p.K - 1)))),
    ("RestartingPolicy", "threshold", lambda p: sqrt(p.window * log(p.T) / 2)),
    ("ReplayPolicy", "c", lambda p: 1.15 / log(max(p.T, 2))),
    ("ReplayPolicy", "max_starts", lambda p: 4 * p.T.bit_length()),
    ("Anaconda", "min_length", lambda p: p.K**2),
    ("MetaSwift", "min_length", lambda p: p.K),
    ("GaussianProcess", "n_inducing", _n_inducing),
    ("GaussianProcess", "inducing_on_sphere", lambda p: False if _has_inducing(p) else None),
]
