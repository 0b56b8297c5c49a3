"""A panel of a study: policies on one environment, against rounds or a swept variable."""

import itertools
from collections.abc import Hashable
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxduel.config import catalogue
from jaxduel.core import checks
from jaxduel.core.contract import Environment, Policy
from jaxduel.engine.checkpoints import checkpoint_rounds
from jaxduel.engine.keys import MAX_SEED
from jaxduel.studies.tables import Table, check_distinct, check_keys, get, get_list, inside, whole

SETTINGS = ("env", "policies", "horizon", "n_seeds", "seed", "sweep", "logx", "logy")
MAX_SWEPT_VALUES = 100


class Sweep(NamedTuple):
    name: str
    values: list[float]  # rising
    label: str


class Schedule(NamedTuple):
    """The keywords of `simulate`."""

    horizon: int
    n_seeds: int
    seed: int
    checkpoints: str


class Case(NamedTuple):
    """One policy on one environment."""

    env: Environment
    policy: Policy
    schedule: Schedule


class Panel(NamedTuple):
    label: str
    sweep: Sweep | None
    cases: dict[str, list[Case]]  # by policy: one for each swept value, or just one
    x: np.ndarray  # the swept values, or else the checkpoints
    logx: bool
    logy: bool

    def point(self, index: int) -> str:
        """The panel's label, with its swept value."""
        if self.sweep is None:
            return self.label
        return f"{self.label}, {self.sweep.name}={self.sweep.values[index]:,}"


def read_panel(label: str, table: Table) -> Panel:
    with inside("sweep"):
        sweep = _read_sweep(get(table, "sweep", dict)) if "sweep" in table else None
    logx, logy = get(table, "logx", bool, False), get(table, "logy", bool, False)
    if sweep and logx and sweep.values[0] <= 0:
        raise ValueError(f"logx needs swept values above 0, got {sweep.values[0]}")
    policies = get_list(table, "policies", dict)
    labels = [get(policy, "label", str, get(policy, "name", str)) for policy in policies]
    check_distinct("policies", labels)

    cases: dict[str, list[Case]] = {name: [] for name in labels}
    for index in range(len(sweep.values) if sweep else 1):
        variables = {f"${sweep.name}": sweep.values[index]} if sweep else {}
        horizon = whole(_filled(get(table, "horizon", object), variables, sweep, index))
        schedule = _read_schedule(table, horizon, "log" if logx and not sweep else "linear")
        variables["$horizon"] = horizon
        with inside("env"):
            env = _built(Environment, _filled(table["env"], variables, sweep, index))
        for name, options in zip(labels, policies, strict=True):
            with inside(f"policy {name!r}"):
                unlabelled = {key: value for key, value in options.items() if key != "label"}
                policy = _built(Policy, _filled(unlabelled, variables, sweep, index))
            cases[name].append(Case(env, policy, schedule))

    if sweep is None:
        rounds = checkpoint_rounds(schedule.checkpoints, horizon)
        return Panel(label, None, cases, rounds, logx, logy)
    if all(len(set(map(identity, row))) == 1 for row in cases.values()):
        raise ValueError(f'the sweep changes nothing: give some option the value "${sweep.name}"')
    return Panel(label, sweep, cases, np.array(sweep.values), logx, logy)


def identity(node: Any) -> Hashable:
    """Equal for pytrees with equal settings, however the files spelled them."""
    leaves, structure = jax.tree.flatten(node)
    return structure, tuple((x.dtype.str, x.shape, x.tobytes()) for x in map(np.asarray, leaves))


def _read_sweep(table: Table) -> Sweep:
    check_keys(table, ("name", "values", "label"))
    name, values = get(table, "name", str), [whole(value) for value in get(table, "values", list)]
    if not 2 <= len(values) <= MAX_SWEPT_VALUES:
        raise ValueError(f"values must list 2 to {MAX_SWEPT_VALUES} numbers, got {len(values)}")
    for value in values:
        checks.check_number("each of values", value)
    if any(earlier >= later for earlier, later in itertools.pairwise(values)):
        raise ValueError(f"values must rise, got {values}")
    return Sweep(name, values, get(table, "label", str, name))


def _read_schedule(table: Table, horizon: Any, checkpoints: str) -> Schedule:
    n_seeds, seed = whole(get(table, "n_seeds", object)), whole(table.get("seed", 0))
    checks.check_integer("horizon", horizon, at_least=1, at_most=checks.MAX_HORIZON)
    checks.check_integer("n_seeds", n_seeds, at_least=2, at_most=checks.MAX_SEEDS)
    checks.check_integer("seed", seed, at_least=0, at_most=MAX_SEED)
    return Schedule(horizon, n_seeds, seed, checkpoints)


def _filled(value: Any, variables: dict[str, Any], sweep: Sweep | None, index: int) -> Any:
    """A copy with each "$variable", and each `{each = [...]}`, replaced by its value here."""
    if isinstance(value, str) and value.startswith("$"):
        checks.check_choice("variable", value, variables)
        return variables[value]
    if isinstance(value, list):
        return [_filled(item, variables, sweep, index) for item in value]
    if isinstance(value, dict) and list(value) == ["each"]:
        if sweep is None or len(get(value, "each", list)) != len(sweep.values):
            raise ValueError(f"each must list one value for each swept value, got {value['each']}")
        return value["each"][index]
    if isinstance(value, dict):
        return {key: _filled(item, variables, sweep, index) for key, item in value.items()}
    return value


def _built(kind: type, table: Table) -> Any:
    options = {key: value for key, value in table.items() if key != "name"}
    return catalogue.build(kind, get(table, "name", str), options)
