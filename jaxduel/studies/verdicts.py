"""Judges a claim on final regrets, by 95% intervals that are paired by seed."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxduel.results import statistics
from jaxduel.studies.panels import Panel, Regrets
from jaxduel.studies.study import Claim

HOLDS, CLOSE, FAILS = "holds", "too close to call", "fails"

_Path = list[tuple[Panel, int]]  # the points that one series runs through


class Estimate(NamedTuple):
    """A function of mean regrets, with each seed's first-order effect on it (the delta method).

    Its 95% interval is Student's, on those effects. For a difference of means, that is exactly
    the paired t interval.
    """

    value: np.float64  # NaN or infinite where the runs cannot give it
    effects: np.ndarray  # [seed]

    @property
    def radius(self) -> np.float64:
        low, high = statistics.mean_interval(self.effects)
        return np.float64(high - low) / 2


def mean(runs: np.ndarray) -> Estimate:
    return Estimate(np.float64(statistics.mean(runs)), runs.astype(float))


def difference(a: Estimate, b: Estimate) -> Estimate:
    return Estimate(a.value - b.value, a.effects - b.effects)


def ratio(a: Estimate, b: Estimate) -> Estimate:
    value = a.value / b.value
    return Estimate(value, (a.effects - value * b.effects) / b.value)


def exponent(x: np.ndarray, ys: Sequence[Estimate]) -> Estimate:
    """The least-squares slope of log y on log x."""
    centred = np.log(x) - np.log(x).mean()
    weights = centred / (centred @ centred)
    values = np.array([y.value for y in ys])
    return Estimate(weights @ np.log(values), (weights / values) @ [y.effects for y in ys])


class Comparison(NamedTuple):
    """One measured figure, and the band that the claim needs it in."""

    what: str
    value: float
    radius: float  # of its 95% interval
    within: tuple[float, float]
    n_seeds: int

    @property
    def margin(self) -> float:
        """How far inside the band the figure lies, in radii; 0 if the runs cannot say."""
        depth = min(self.value - self.within[0], self.within[1] - self.value)
        if depth == 0 or not math.isfinite(self.value + self.radius):
            return 0.0
        return depth / self.radius if self.radius else math.copysign(math.inf, depth)

    @property
    def verdict(self) -> str:
        return HOLDS if self.margin > 1 else FAILS if self.margin < -1 else CLOSE


class Judgement(NamedTuple):
    claim: Claim
    verdict: str
    comparisons: list[list[Comparison]]  # for each panel, or one list across panels


def weakest(group: list[Comparison]) -> Comparison:
    """The comparison that decides a panel."""
    return min(group, key=lambda comparison: comparison.margin)


def judge(claim: Claim, regrets: Regrets) -> Judgement:
    """A panel has the verdict of its weakest comparison, and enough panels must hold."""
    paths = [[(panel, index) for index in points] for panel, points in claim.panels]
    if claim.across_panels:
        paths = [[point for path in paths for point in path]]
    others: list[str | None] = [*claim.others] or [None]
    pairs = list(itertools.product(claim.policies, others))
    with np.errstate(all="ignore"):  # a mean of 0 has no ratio or log, which `margin` allows for
        groups = [
            [found for pair in pairs for found in _compare(claim, regrets, path, *pair)]
            for path in paths
        ]
    verdicts = [weakest(group).verdict for group in groups]
    needed = claim.min_panels or len(groups)
    if verdicts.count(HOLDS) >= needed:
        return Judgement(claim, HOLDS, groups)
    could_hold = len(groups) - verdicts.count(FAILS) >= needed
    return Judgement(claim, CLOSE if could_hold else FAILS, groups)


def _compare(
    claim: Claim, regrets: Regrets, path: _Path, policy: str, other: str | None
) -> Iterator[Comparison]:
    names = [policy] if other is None else [policy, other]
    means = _paired_means(regrets, path, names)
    combine = ratio if claim.divide else difference
    series = means[0] if other is None else list(map(combine, *means))
    name = (" / " if claim.divide else " − ").join(names)
    places = [panel.point(index) for panel, index in path]

    def found(what: str, estimate: Estimate) -> Comparison:
        value, radius = float(estimate.value), float(estimate.radius)
        return Comparison(what, value, radius, claim.within, len(estimate.effects))

    def move(i: int, j: int) -> str:
        start, end = (f"{number(series[k].value)} ({places[k]})" for k in (i, j))
        return f"{name}, from {start} to {end}"

    def change(i: int, j: int) -> Comparison:
        return found(f"change in {move(i, j)}", difference(series[j], series[i]))

    if claim.check == "exponent":
        x = np.array([panel.x[index] for panel, index in path], float)
        yield found(f"exponent of {move(0, -1)}", exponent(x, series))
    elif claim.check in ("rises", "falls"):
        yield change(0, -1)
        # The ends decide, unless a step between them clearly goes the other way.
        steps = [change(i, i + 1) for i in range(len(series) - 1)] if len(series) > 2 else []
        yield from (step for step in steps if step.verdict == FAILS)
    elif other is None:
        for i in range(1, len(series)):
            yield found(f"factor in {move(0, i)}", ratio(series[i], series[0]))
    else:
        for place, estimate, a, b in zip(places, series, *means, strict=True):
            yield found(f"{name} ({place}; {number(a.value)} against {number(b.value)})", estimate)


def _paired_means(regrets: Regrets, path: _Path, policies: list[str]) -> list[list[Estimate]]:
    """By policy and point, over the seeds that finished in all of them."""
    runs = [regrets[panel.label][name][:, index] for name in policies for panel, index in path]
    n_seeds = min(map(len, runs))
    table = np.array([row[:n_seeds] for row in runs]).reshape(len(policies), len(path), n_seeds)
    finished = np.isfinite(table).all(axis=(0, 1))
    return [[mean(row[finished]) for row in rows] for rows in table]


def number(value: float) -> str:
    """Three digits, or all those before the point."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
