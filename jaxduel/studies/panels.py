"""Arranges a sweep's runs as panels: policies against rounds, or against a swept option."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxduel.config.labels import with_values
from jaxduel.config.sweep_file import Entry, Setting, Sweep, get, whole
from jaxduel.core import checks
from jaxduel.core.contract import Policy
from jaxduel.core.messages import check_choice
from jaxduel.engine.plan import checkpoint_rounds
from jaxduel.results.results import Results

# By the title of a panel, and by policy: `[seed, panel.x]`.
# A failed run is +∞, and a missing one NaN.
Regrets = Mapping[str, Mapping[str, np.ndarray]]


class Case(NamedTuple):
    """One policy on one environment."""

    horizon: int
    env: Setting
    policy: Setting
    reading: str  # the first that has this case, and so plays it


class Panel(NamedTuple):
    label: str
    reading: str
    symbol: str | None  # of the swept option; None in a panel against rounds
    x_label: str
    x: list[float]  # the swept values, or else the checkpoints
    cases: dict[str, list[Case]]  # by policy: one for each swept value, or else just one

    @property
    def title(self) -> str:
        """Its label and its reading, which set it apart from the study's other panels."""
        return f"{self.label}: {self.reading}" if self.reading else self.label

    @property
    def final_indices(self) -> list[int]:
        """The indices in `x` at which regret is final: every swept value, or the last round."""
        return list(range(len(self.x))) if self.symbol else [-1]

    def point(self, index: int) -> str:
        """The panel's label, with its swept value."""
        return f"{self.label}, {self.symbol}={self.x[index]:,}" if self.symbol else self.label


def read_panels(sweep: Sweep, reading: str) -> list[Panel]:
    """A panel for each environment, and a curve for each policy, leaving the swept option aside."""
    x = get(sweep.file, "x", str, None)
    swept = sweep.together if x in sweep.together else [x]
    by_step = _swept_values(sweep, x)
    owners: dict[tuple[bool, str], Entry] = {}

    def label(setting: Setting, **more: int) -> str:
        values = {key: value for key, value in (setting.values | more).items() if key not in swept}
        text, entry = with_values(setting.entry.name, values), setting.entry
        if owners.setdefault((isinstance(setting.node, Policy), text), entry) is not entry:
            raise ValueError(f"{entry.place}: two tables are labelled {text!r}; give it a label")
        return text

    def place(setting: Setting) -> Any:
        """Its swept value, or None if it is the same at all of them."""
        if x in setting.values:
            return whole(setting.values[x])
        return by_step[setting.step] if x in sweep.together and setting.step is not None else None

    cases: dict[str, dict[str, dict[Any, Case]]] = {}  # by panel, policy and swept value
    for step, horizon in enumerate(sweep.horizons):
        played = sweep.at(horizon)
        named = {"horizon": horizon} if len(sweep.horizons) > 1 else {}
        at = by_step[step] if "horizon" in swept else None
        for env, policy in itertools.product(played.env_settings, played.policy_settings):
            curve = cases.setdefault(label(env, **named), {}).setdefault(label(policy), {})
            # A sweep plays every pair, but only those that agree on the swept value are a point.
            if len(places := {at, place(env), place(policy)} - {None}) < 2:
                curve[next(iter(places), None)] = Case(horizon, env, policy, reading)
    return [_panel(sweep, name, reading, curves) for name, curves in cases.items()]


def regrets_of(panels: list[Panel], played: Mapping[str, Mapping[int, Results]]) -> Regrets:
    """Final regret at each swept value, or else at each checkpoint, from the results by reading
    and horizon."""

    def of_case(case: Case) -> np.ndarray:
        results = played[case.reading][case.horizon]
        env = results._labels("env").index(case.env.label)
        return results._runs(env, results._labels("policy").index(case.policy.label))

    def runs(panel: Panel, cases: list[Case]) -> np.ndarray:
        curves = list(map(of_case, cases))
        return np.stack([curve[:, -1] for curve in curves], axis=1) if panel.symbol else curves[0]

    return {p.title: {name: runs(p, cases) for name, cases in p.cases.items()} for p in panels}


def _swept_values(sweep: Sweep, x: str | None) -> list[Any]:
    """Checks every list of the swept option, and returns the first."""
    if x is None:
        return []
    grids = [{"horizon": sweep.horizons}]
    grids += [setting.entry.grid for setting in sweep.env_settings + sweep.policy_settings]
    check_choice("x, the swept option,", x, {key: None for grid in grids for key in grid})
    lists = [whole(grid[x]) for grid in grids if x in grid]
    for values in lists:
        for value in values:
            checks.check_number(f"each swept value of {x}", value)
        if len(values) < 2 or any(a >= b for a, b in itertools.pairwise(values)):
            raise ValueError(f"{x} needs two or more swept values, which must rise, got {values}")
    return lists[0]


def _panel(sweep: Sweep, label: str, reading: str, curves: dict[str, dict[Any, Case]]) -> Panel:
    values = sorted({value for curve in curves.values() for value in curve} - {None})
    cases = {}
    for name, curve in curves.items():
        if None in curve:  # The swept option does not reach this policy, so its curve is flat.
            curve = dict.fromkeys(values, curve[None]) or curve
        elif len(curve) < max(2, len(values)):
            raise ValueError(f"{name!r} and the rest of {label!r} must list the same swept values")
        cases[name] = [curve[value] for value in values or [None]]
    if not values:
        rounds = checkpoint_rounds(sweep.options.get("checkpoints", "linear"), curve[None].horizon)
        return Panel(label, reading, None, "Round", rounds.tolist(), cases)
    symbol = get(sweep.file, "x_symbol", str, "") or sweep.file["x"]
    return Panel(label, reading, symbol, get(sweep.file, "x_label", str, symbol), values, cases)
