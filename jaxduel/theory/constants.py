"""The constants that Saha (2021) proves its regret bounds for: κ, η and t0."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np

from jaxduel.core.checks import check_number
from jaxduel.core.contract import Spec

MAX_THETA_NORM = 50.0  # t0 grows as exp(8·norm), and soon leaves float64


class Constants(NamedTuple):
    """What a theorem asks of its algorithm.

    Attributes:
        kappa: κ, the least slope of the sigmoid.
        eta: η, the number of widths in a confidence bound.
        explore_rounds: t0, the number of random duels at the start, rounded up. It is often far
            past the horizon.
    """

    kappa: float
    eta: float
    explore_rounds: int


def kappa(theta_norm: float = 1.0) -> float:
    """The least slope of the sigmoid at (x − y)·θ, for ‖x − y‖ ≤ 2 and θ within 1 of the true θ.

    Args:
        theta_norm: A bound on the norm of the true θ. The slope is σ′(2·(`theta_norm` + 1)).
    """
    check_number("theta_norm", theta_norm, at_least=0, at_most=MAX_THETA_NORM)
    return 1 / (2 * math.cosh(float(theta_norm) + 1)) ** 2


def maxinp_constants(
    spec: Spec,
    *,
    delta: float = 0.05,
    theta_norm: float = 1.0,
    min_eigenvalue: float | None = None,
    c1: float = 1.0,
    c2: float = 1.0,
) -> Constants:
    """κ, η and t0 of Theorem 3 of Saha (2021), for MaxInP. The `spec` must have features.

    Args:
        delta: The theorem's δ.
        theta_norm: A bound on the norm of the true θ. The paper assumes 1.
        min_eigenvalue: The least eigenvalue of `E[(x − y)(x − y)ᵀ]`. The default, 2/(d + 2), is
            that of arms uniform in the unit ball.
        c1: The universal constant on √d in t0, to which the paper gives no value.
        c2: The same, on √log(1/δ).
    """
    dim, eigenvalue = _checked(spec, delta, min_eigenvalue, c1, c2)
    slope = kappa(theta_norm)
    eta = float(ellipsoid_radius(spec.horizon, dim, slope, delta))
    return Constants(slope, eta, _rounds_to_reach(1.0, dim, eigenvalue, delta, c1, c2))


def stad_constants(
    spec: Spec,
    *,
    delta: float = 0.05,
    theta_norm: float = 1.0,
    min_eigenvalue: float | None = None,
    c1: float = 1.0,
    c2: float = 1.0,
) -> Constants:
    """κ, η and t0 of Lemma 4 and Theorem 5 of Saha (2021), for Sta'D.

    The options are those of `maxinp_constants`.
    """
    dim, eigenvalue = _checked(spec, delta, min_eigenvalue, c1, c2)
    slope = kappa(theta_norm)
    eta = float(gap_radius(spec.horizon, spec.n_arms, slope, delta))
    target = 8 / slope**4 * (dim**2 + math.log(3 / delta))  # the paper's Λ
    return Constants(slope, eta, _rounds_to_reach(target, dim, eigenvalue, delta / 2, c1, c2))


def stad_plus_plus_constants(
    spec: Spec,
    *,
    delta: float = 0.05,
    theta_norm: float = 1.0,
    min_eigenvalue: float | None = None,
    c1: float = 1.0,
    c2: float = 1.0,
) -> Constants:
    """κ, η and t0 of Theorem 12 of Saha (2021), for Sta'D++. They are Sta'D's at δ/q.

    Λ has log(3q/δ), as in Lemma 15. The theorem refers to Lemma 4's Λ, which has no q.

    The options are those of `maxinp_constants`.
    """
    delta = delta_per_arm(spec, delta)
    return stad_constants(
        spec, delta=delta, theta_norm=theta_norm, min_eigenvalue=min_eigenvalue, c1=c1, c2=c2
    )


def policy_options(constants: Constants, spec: Spec) -> dict[str, Any]:
    """The keywords that a `from_theory` constructor passes on."""
    if constants.explore_rounds >= spec.horizon:
        warnings.warn(
            f"the theorem's t0 of {constants.explore_rounds:.4g} rounds is not below the horizon "
            f"of {spec.horizon}, so the policy plays at random throughout",
            stacklevel=3,
        )
    return {"eta": constants.eta, "explore_rounds": min(constants.explore_rounds, spec.horizon)}


def ellipsoid_radius(rounds: Any, dim: int, slope: float, delta: float) -> Any:
    """Lemma 2's bound on ‖θ* - θ̂‖ in the norm of V."""
    return np.sqrt(dim / 2 * np.log1p(2 * rounds / dim) - math.log(delta)) / (2 * slope)


def gap_radius(rounds: Any, n_arms: int, slope: float, delta: float) -> Any:
    """Lemma 4's bound on the error of a score gap, as a multiple of its width."""
    return 3 / (2 * slope) * np.sqrt(2 * np.log(3.0 * rounds * n_arms / delta))


def feature_dim(spec: Spec) -> int:
    if not hasattr(spec, "horizon"):
        raise TypeError(f"spec must be a jaxduel.Spec, such as env.spec(horizon), got {spec!r}")
    if spec.dim is None:
        raise ValueError("the theorem is about arms with features, and this spec has dim=None")
    return spec.dim


def delta_per_arm(spec: Spec, delta: float) -> float:
    """δ/q, at which Sta'D's results become those of Sta'D++."""
    feature_dim(spec)
    check_number("delta", delta, above=0, at_most=1)
    return delta / spec.subset_size


def _rounds_to_reach(
    target: float, dim: int, eigenvalue: float, delta: float, c1: float, c2: float
) -> int:
    """The number of random duels after which λ_min(V) ≥ `target` with probability 1 - δ."""
    spread = (c1 * math.sqrt(dim) + c2 * math.sqrt(-math.log(delta))) / eigenvalue
    return math.ceil(2 * spread**2 + 4 * target / eigenvalue)


def _checked(
    spec: Spec, delta: float, min_eigenvalue: float | None, c1: float, c2: float
) -> tuple[int, float]:
    """Checks the options, and returns d and the least eigenvalue."""
    dim = feature_dim(spec)
    check_number("delta", delta, above=0, at_most=1)
    check_number("c1", c1, at_least=0)
    check_number("c2", c2, at_least=0)
    if min_eigenvalue is None:
        return dim, 2 / (dim + 2)
    check_number("min_eigenvalue", min_eigenvalue, above=0)
    return dim, float(min_eigenvalue)
