"""A fast JAX simulator for dueling and preference bandits."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxduel import data, envs, models, policies, testing, theory
    from jaxduel.core.contract import Context, Environment, Feedback, Model, Policy, Spec
    from jaxduel.core.pytree import static
    from jaxduel.engine.rollout import rollout
    from jaxduel.engine.round import run_key
    from jaxduel.learner.learner import Learner
    from jaxduel.results.results import Results, load
    from jaxduel.search.grid import grid
    from jaxduel.search.tune import tune
    from jaxduel.simulation import simulate

__all__ = [
    "Context",
    "Environment",
    "Feedback",
    "Learner",
    "Model",
    "Policy",
    "Results",
    "Spec",
    "data",
    "envs",
    "grid",
    "load",
    "models",
    "policies",
    "rollout",
    "run_key",
    "simulate",
    "static",
    "testing",
    "theory",
    "tune",
]

# Names load on first use, so that `jaxduel --help` and reading results never import JAX.
_HOMES = {
    "Context": "core.contract",
    "Environment": "core.contract",
    "Feedback": "core.contract",
    "Learner": "learner.learner",
    "Model": "core.contract",
    "Policy": "core.contract",
    "Results": "results.results",
    "Spec": "core.contract",
    "grid": "search.grid",
    "load": "results.results",
    "rollout": "engine.rollout",
    "run_key": "engine.round",
    "simulate": "simulation",
    "static": "core.pytree",
    "tune": "search.tune",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"jaxduel.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"jaxduel.{name}")
    raise AttributeError(f"module 'jaxduel' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
