"""Judges a study's claims on final regrets, by intervals that are paired by seed.

All the intervals of a study, under all its readings, hold together at 95%, and every verdict
follows from them.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxduel.results import statistics
from jaxduel.studies.panels import Panel, Regrets
from jaxduel.studies.study import Claim

HOLDS, CLOSE, FAILS = "holds", "too close to call", "fails"
DEPENDS = "depends on the reading"

_Path = list[tuple[Panel, int]]  # the points that one series runs through


class Estimate(NamedTuple):
    """A function of mean regrets, with each seed's first-order effect on it (the delta method).

    Its interval is that of a mean, on those effects. For a difference of means, that is the
    paired interval of `Results.compare`.
    """

    value: np.float64  # NaN or infinite where the runs cannot give it
    effects: np.ndarray  # [seed]

    def interval(self, n_intervals: int) -> tuple[float, float]:
        centred = self.effects - statistics.mean(self.effects)
        low, high = statistics.mean_interval(self.value + centred, n_intervals)
        return float(low), float(high)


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
    low: float
    high: float
    within: tuple[float, float]
    n_seeds: int
    by_failure: str | None  # the verdict that failed runs force, if there are any

    @property
    def margin(self) -> float:
        """How far inside the band the figure lies. At ±1 its interval touches the band's edge."""
        if self.by_failure:
            return {HOLDS: math.inf, CLOSE: 0.0, FAILS: -math.inf}[self.by_failure]
        if not self.low < self.value < self.high:  # The runs give no interval.
            return 0.0
        down, up = self.value - self.low, self.high - self.value
        above, below = self.value - self.within[0], self.within[1] - self.value
        return min(above / (down if above > 0 else up), below / (up if below > 0 else down))

    @property
    def verdict(self) -> str:
        return HOLDS if self.margin > 1 else FAILS if self.margin < -1 else CLOSE


class Finding(NamedTuple):
    """A claim's verdict under one reading."""

    claim: Claim
    verdict: str
    comparisons: list[list[Comparison]]  # for each panel, or one list across panels


class Judgement(NamedTuple):
    """A claim's findings under all the readings that it covers."""

    findings: list[Finding]

    @property
    def verdict(self) -> str:
        """One reading that holds and one that fails settle it, whatever the others show."""
        found = {finding.verdict for finding in self.findings}
        return DEPENDS if {HOLDS, FAILS} <= found else CLOSE if CLOSE in found else found.pop()


def weakest(group: list[Comparison]) -> Comparison:
    """The comparison that decides a panel."""
    return min(group, key=lambda comparison: comparison.margin)


def judge(claims: Sequence[list[Claim]], regrets: Regrets) -> list[Judgement]:
    """The verdicts of a study's claims, whose intervals are widened for their number."""
    n_intervals = sum(map(_count_intervals, itertools.chain(*claims)))
    with np.errstate(all="ignore"):  # a mean of 0 has no ratio or log, which `margin` allows for
        return [Judgement([_find(c, regrets, n_intervals) for c in claim]) for claim in claims]


def _paths(claim: Claim) -> list[_Path]:
    paths = [[(panel, index) for index in points] for panel, points in claim.panels]
    return [[point for path in paths for point in path]] if claim.across_panels else paths


def _count_intervals(claim: Claim) -> int:
    """Every interval that `_compare` looks at, whether or not it is reported."""

    def along(n_points: int) -> int:
        if claim.check == "exponent":
            return 1
        if claim.check in ("rises", "falls"):
            return n_points if n_points > 2 else 1  # the ends, and each step
        return n_points if claim.others else n_points - 1

    n_pairs = len(claim.policies) * max(1, len(claim.others))
    return n_pairs * sum(along(len(path)) for path in _paths(claim))


def _find(claim: Claim, regrets: Regrets, n_intervals: int) -> Finding:
    """A panel has the verdict of its weakest comparison, and enough panels must hold."""
    pairs = [[policy, other] for policy in claim.policies for other in claim.others]
    groups = [
        [
            found
            for names in pairs or [[policy] for policy in claim.policies]
            for found in _compare(claim, regrets, path, names, n_intervals)
        ]
        for path in _paths(claim)
    ]
    verdicts = [weakest(group).verdict for group in groups]
    needed = claim.min_panels or len(groups)
    # `min_panels` excuses a panel that was lost, but not one that a failed run has spoilt.
    is_spoilt = any(found.by_failure in (CLOSE, FAILS) for group in groups for found in group)
    if verdicts.count(HOLDS) >= needed and not is_spoilt:
        return Finding(claim, HOLDS, groups)
    could_hold = len(groups) - verdicts.count(FAILS) >= needed
    return Finding(claim, CLOSE if could_hold else FAILS, groups)


def _compare(
    claim: Claim, regrets: Regrets, path: _Path, names: list[str], n_intervals: int
) -> Iterator[Comparison]:
    """The comparisons of one policy, or of one against another, along a path."""
    runs = np.array([[regrets[p.title][name][:, index] for p, index in path] for name in names])
    failed, paired = np.isinf(runs).any(axis=-1), ~np.isnan(runs).any(axis=(0, 1))
    means = [[mean(row[paired]) for row in rows] for rows in runs]
    combine = ratio if claim.divide else difference
    series = list(map(combine, *means)) if claim.others else means[0]
    name = (" / " if claim.divide else " − ").join(names)
    places = [panel.point(index) for panel, index in path]

    def found(
        what: str, estimate: Estimate, point: int | None = None, n_intervals: int = n_intervals
    ) -> Comparison:
        """A figure at one point, or else a trend, which a failure anywhere on the path spoils."""
        has_failed = failed.any(axis=1) if point is None else failed[:, point]
        forced = _by_failure(claim, *has_failed, is_trend=point is None)
        if forced:
            what += f"; a run of {' and of '.join(itertools.compress(names, has_failed))} failed"
        figures = (math.nan,) * 3 if forced else (estimate.value, *estimate.interval(n_intervals))
        value, low, high = map(float, figures)
        return Comparison(what, value, low, high, claim.within, int(paired.sum()), forced)

    def move(i: int, j: int) -> str:
        start, end = (f"{number(series[k].value)} ({places[k]})" for k in (i, j))
        return f"{name}, from {start} to {end}"

    def change(i: int, j: int, n_intervals: int = n_intervals) -> Comparison:
        estimate = difference(series[j], series[i])
        return found(f"change in {move(i, j)}", estimate, n_intervals=n_intervals)

    if claim.check == "exponent":
        x = np.array([panel.x[index] for panel, index in path], float)
        yield found(f"exponent of {move(0, -1)}", exponent(x, series))
    elif claim.check in ("rises", "falls"):
        yield change(0, -1)
        # The ends decide, unless a step goes the other way. A widened interval would hide such a
        # step and so help the claim. One that shows at a plain 95% keeps the claim from holding.
        steps = range(len(series) - 1 if len(series) > 2 and not failed.any() else 0)
        yield from (change(i, i + 1) for i in steps if change(i, i + 1, 1).verdict == FAILS)
    elif not claim.others:
        for i in range(1, len(series)):
            yield found(f"factor in {move(0, i)}", ratio(series[i], series[0]))
    else:
        for i, (a, b) in enumerate(zip(*means, strict=True)):
            what = f"{name} ({places[i]}; {number(a.value)} against {number(b.value)})"
            yield found(what, series[i], i)


def _by_failure(claim: Claim, ours: bool, theirs: bool = False, *, is_trend: bool) -> str | None:
    """The verdict if the policy, or the one that it is set against, has a failed run.

    That run is the worst outcome, so a band that limits its policy's regret is broken. Otherwise
    the policy loses at that point, but no trend can be measured.
    """
    if ours == theirs:
        return CLOSE if ours else None
    low, high = claim.within
    is_limited = high < math.inf if ours else low > (0 if claim.check == "ratio" else -math.inf)
    return FAILS if is_limited else CLOSE if is_trend else HOLDS


def number(value: float) -> str:
    """Three digits, or all those before the point."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
