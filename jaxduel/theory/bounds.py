"""The two papers' regret bounds and rates, as curves: functions of an array of rounds."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxduel.core.checks import check_integer, check_number
from jaxduel.core.contract import Spec
from jaxduel.theory import constants

Curve = Callable[[ArrayLike], np.ndarray]


def maxinp_bound(spec: Spec, *, delta: float = 0.05, **options: Any) -> Curve:
    """Theorem 3 of Saha (2021): t0 + 2η·√(2dT·log((4·t0 + T)/d)).

    It bounds the regret of `MaxInP.from_theory` with probability 1 − 2δ.

    Args:
        delta: The theorem's δ.
        **options: The other keywords of `maxinp_constants`.
    """
    slope, _, t0 = constants.maxinp_constants(spec, delta=delta, **options)
    dim = constants.feature_dim(spec)

    def bound(rounds: np.ndarray) -> np.ndarray:
        eta = constants.ellipsoid_radius(rounds, dim, slope, delta)
        return float(t0) + 2 * eta * np.sqrt(2 * dim * rounds * np.log((4.0 * t0 + rounds) / dim))

    return _curve(bound)


def stad_bound(spec: Spec, *, delta: float = 0.05, **options: Any) -> Curve:
    """Theorem 5 of Saha (2021): t0 + 4η·√(2d·log(4·t0·T/d))·√(T·log T) + 2√T.

    It bounds the regret of `StaD.from_theory` with probability 1 − δ.

    Args:
        delta: The theorem's δ.
        **options: The other keywords of `maxinp_constants`.
    """
    chosen = constants.stad_constants(spec, delta=delta, **options)
    dim, t0 = constants.feature_dim(spec), float(chosen.explore_rounds)

    def bound(rounds: np.ndarray) -> np.ndarray:
        eta = constants.gap_radius(rounds, spec.n_arms, chosen.kappa, delta)
        width = np.sqrt(2 * dim * np.log(4 * t0 * rounds / dim))
        return t0 + 4 * eta * width * np.sqrt(rounds * np.log(rounds)) + 2 * np.sqrt(rounds)

    return _curve(bound)


def stad_plus_plus_bound(spec: Spec, *, delta: float = 0.05, **options: Any) -> Curve:
    """Theorem 12 of Saha (2021), which gives only the order; this is `stad_bound` at δ/q.

    Args:
        delta: The theorem's δ.
        **options: The other keywords of `maxinp_constants`.
    """
    return stad_bound(spec, delta=constants.delta_per_arm(spec, delta), **options)


def duel_lower_bound(spec: Spec, *, gamma: float = 1.0) -> Curve:
    """Theorem 10 of Saha (2021): (γ/2)·√(2dT) on the worst problem, and NaN below T = d².

    Args:
        gamma: γ. The paper gives it no value, so the default shows only the shape.
    """
    dim = constants.feature_dim(spec)
    check_number("gamma", gamma, above=0)
    return _curve(lambda rounds: gamma / 2 * np.sqrt(2 * dim * rounds), first_round=dim**2)


def subset_lower_bound(spec: Spec) -> Curve:
    """Theorem 11 of Saha (2021), with its proof's constant: √(dT)/(32·√90) on the worst problem.

    It holds for any q, and needs at least 2 features.
    """
    dim = constants.feature_dim(spec)
    if dim < 2:
        raise ValueError("Theorem 11 needs at least 2 features, and this spec has dim=1")
    first_round = max(1, dim / (90 * 0.8**2))  # the proof needs its gap ¼·√(d/(90T)) ≤ 0.2
    return _curve(lambda rounds: np.sqrt(dim * rounds) / (32 * math.sqrt(90)), first_round)


def anaconda_switch_rate(spec: Spec, switches: int) -> Curve:
    """ANACONDA's rate K·√(ST), for S winner switches or, under SST and STI, significant ones."""
    return _by_switches(spec.n_arms, switches)


def anaconda_variation_rate(spec: Spec, variation: float) -> Curve:
    """ANACONDA's rate Ṽ^⅓·(KT)^⅔, for the winner variation Ṽ, under SST and STI."""
    return _by_variation(spec.n_arms ** (2 / 3), variation)


def metaswift_rate(spec: Spec, switches: int) -> Curve:
    """The rate √(KST) of Suk and Agarwal, for S significant switches, under SST and STI."""
    return _by_switches(spec.n_arms**0.5, switches)


def dex3s_switch_rate(spec: Spec, switches: int) -> Curve:
    """The rate √(KST) of Saha and Gupta, for S preference switches, if the policy is told S."""
    return _by_switches(spec.n_arms**0.5, switches)


def dex3s_variation_rate(spec: Spec, variation: float) -> Curve:
    """The rate (KV)^⅓·T^⅔ of Saha and Gupta, for the total variation V, if the policy is told V."""
    return _by_variation(spec.n_arms ** (1 / 3), variation)


def kolpaczki_rate(spec: Spec, switches: int) -> Curve:
    """The rate K·√(ST) of Kolpaczki, Bengs and Hüllermeier.

    S is the number of preference switches, which the policy must be told.
    """
    return _by_switches(spec.n_arms, switches)


def switch_lower_bound(spec: Spec, switches: int) -> Curve:
    """The lower bound √(KST) on the worst problem with S winner switches."""
    return _by_switches(spec.n_arms**0.5, switches)


def variation_lower_bound(spec: Spec, variation: float) -> Curve:
    """The lower bound (KṼ)^⅓·T^⅔ on the worst problem with the winner variation Ṽ."""
    return _by_variation(spec.n_arms ** (1 / 3), variation)


def _by_switches(factor: float, switches: int) -> Curve:
    check_integer("switches", switches, at_least=0)
    # A fixed matrix still has to be learnt, so zero switches count as one.
    return lambda rounds: factor * np.sqrt(max(switches, 1) * np.asarray(rounds, float))


def _by_variation(factor: float, variation: float) -> Curve:
    check_number("variation", variation, at_least=0)
    return lambda rounds: factor * np.cbrt(variation * np.asarray(rounds, float) ** 2)


def _curve(formula: Callable[[np.ndarray], np.ndarray], first_round: float = 1) -> Curve:
    def curve(rounds: ArrayLike) -> np.ndarray:
        rounds = np.asarray(rounds, float)
        return formula(np.where(rounds >= first_round, rounds, np.nan))

    return curve
