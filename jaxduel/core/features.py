"""The user's features: their checks, and the scaling that brings them to about unit length.

The papers' constants, and so the defaults, assume that length. All of this is done before anything
becomes float32, in which an offset such as a Unix time would swamp the differences between arms.
"""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from jaxduel.core import checks
from jaxduel.core.contract import Environment, Policy, models_of
from jaxduel.core.matrices import array_module

LONGEST = 8.0  # An arm that is still longer than this is an outlier, and is shortened to it.
_BAND = 2.0  # Lengths within this factor of 1 count as about 1.
_LEAST_SPREAD = 1 / 3  # Unit vectors that all point one way may spread as little as this.
_FAINT = 0.05  # A column that varies by less than this share of the others is in other units.
_LARGEST = 1e100  # Below this, squares are finite in float64.
_JITTER = 1e-14  # Values that differ by less than this share differ only by rounding.
_RARE = 1e-5  # So rarely may a column seem faint by chance.
_USUAL_LENGTHSCALES = 0.25, 4  # These are taken to be meant for features of unit length,
_POSSIBLE_LENGTHSCALES = 0.02, 20  # and none beyond these can be.


class Scaling(NamedTuple):
    """Columns are shifted by `centre`, and divided by `scale`. 0 and 1 change no bit."""

    centre: Any  # [d]
    scale: Any  # [d], infinite for a column that never varies

    @property
    def changes_nothing(self) -> bool:
        """Whether all but outliers are left alone."""
        return bool(np.all(self.centre == 0) and np.all(self.scale == 1))

    def applied(self, features: Any) -> Any:
        """`[..., d]` as the policy sees them."""
        scaled = (features - self.centre) / self.scale
        xp = array_module(scaled)
        lengths = xp.linalg.norm(scaled, axis=-1, keepdims=True)
        return scaled * (LONGEST / xp.maximum(lengths, LONGEST))


def fit_scaling(features: Any, deviations: Any = None, slack: float = 1.0) -> Scaling:
    """Leaves `[n, d]` features of about unit length alone, and centres others on their medians.

    If their spread is then still far from 1, or their columns are in different units, each column
    is divided by its own spread, and all by the typical length that results.

    Args:
        features: An array on the host, or a tracer.
        deviations: How the rows differ from what they are compared with; by default, the medians.
        slack: Widens the lengths that count as about 1, where the rows are only a first few.
    """
    xp = array_module(features)
    centre = xp.median(features, axis=0)
    deviations = features - centre if deviations is None else deviations
    deviations = xp.where(xp.abs(deviations) > _JITTER * xp.abs(centre), deviations, 0)
    spreads = _typical(deviations)
    varies = spreads > 0

    def length(rows: Any) -> Any:
        return _typical(xp.linalg.norm(rows, axis=1))

    def is_about_1(size: Any, least: float = 1 / _BAND) -> Any:
        return ((size >= least / slack) & (size <= _BAND * slack**0.5)) | ~varies.any()

    usual_spread = xp.sqrt(xp.sum(spreads**2) / xp.maximum(varies.sum(), 1))
    # Among n arms, a column varies by a share ε of the others with a chance of about εⁿ⁻¹.
    faint = min(_FAINT, _RARE ** (1 / max(len(features) - 1, 1)))
    is_even = ~(varies & (spreads < faint / slack * usual_spread)).any()
    is_off_centre = (xp.abs(centre) > slack / 2) & (_typical(features) > 1.05)
    spread = length(deviations)
    is_unit = is_about_1(length(features)) & is_about_1(spread, least=_LEAST_SPREAD)
    stays = is_even & is_unit & ~is_off_centre.any()
    keeps_units = stays | (is_even & is_about_1(spread))

    divisors = xp.where(varies, spreads, xp.inf)
    scale = divisors * xp.where(varies.any(), length(deviations / divisors), 1)
    return Scaling(xp.where(stays, 0, centre), xp.where(keeps_units, 1, scale))


def check_units(policy: Policy, features: np.ndarray | None) -> None:
    """Refuses a model's options that seem to be in the units of features that will be rescaled.

    Args:
        policy: It may hold any number of models.
        features: `[n, d]` as given, or None if they are still to come.
    """
    for model in models_of(policy):
        lengthscale, points = (getattr(model, x, None) for x in ("lengthscale", "inducing_points"))
        if isinstance(lengthscale, Real) and _is_in_own_units(float(lengthscale), features):
            option = f"lengthscale={lengthscale:g} seems"
        elif (
            isinstance(points, np.ndarray)
            and not fit_scaling(points, slack=2).changes_nothing
            and (features is None or not fit_scaling(features).changes_nothing)
        ):
            option = "inducing_points seem"
        else:
            continue
        raise ValueError(
            f"{type(model).__name__}'s {option} to be in your features' units, but the policy sees "
            "them rescaled to unit length; leave that option out, or keep your own units with "
            "rescale=False"
        )


def check_units_on(env: Environment, policy: Policy) -> None:
    """`check_units`, if the environment rescales features whose values are known."""
    if isinstance(features := env.features_to_rescale(), np.ndarray):
        check_units(policy, features)


def _is_in_own_units(lengthscale: float, features: np.ndarray | None) -> bool:
    """Whether it is far from 1, or nearer to the features' own length than to 1."""
    if _USUAL_LENGTHSCALES[0] <= lengthscale <= _USUAL_LENGTHSCALES[1] or lengthscale <= 0:
        return False
    is_far = not _POSSIBLE_LENGTHSCALES[0] <= lengthscale <= _POSSIBLE_LENGTHSCALES[1]
    if features is None:
        return is_far
    scaling = fit_scaling(features)
    if np.all(scaling.scale == 1):
        return False
    length = _typical(np.linalg.norm(features - scaling.centre, axis=1))
    return is_far or abs(math.log(lengthscale / length)) < abs(math.log(lengthscale))


def _typical(values: Any) -> Any:
    """The root mean square down each column, or 0, robustly.

    Zeros are left out, so that a rare flag has a size too. No value counts for more than three
    times the upper quartile.
    """
    xp = array_module(values)
    sizes = xp.sort(xp.abs(values), axis=0)
    count = xp.maximum((sizes > 0).sum(axis=0, keepdims=True), 1)
    quartile = xp.take_along_axis(sizes, len(sizes) - count + 3 * (count - 1) // 4, axis=0)
    shares = xp.minimum(sizes, 3 * quartile) / xp.where(quartile > 0, quartile, 1)
    return (quartile * xp.sqrt((shares**2).sum(axis=0) / count))[0]


def feature_array(given: Any, legend: str, columns: Sequence[Any] | None = None) -> Any:
    """A float64 copy, whose shape `legend` names. A column that no scaling can serve is refused."""
    columns = getattr(given, "columns", None) if columns is None else columns

    def refuse(cell: Sequence[int], value: Any) -> ValueError:
        is_named = columns is not None and cell[-1] < len(columns)
        column = columns[cell[-1]] if columns is not None and is_named else cell[-1]
        return ValueError(
            f"features{list(cell)} is {value!s:.60}; column {column!r} must hold finite numbers, "
            f"below {_LARGEST:g} in size, so fill it in, encode it or leave it out"
        )

    try:
        features = checks.float_array("features", given, legend)
    except ValueError:
        cells = np.array(given, object, ndmin=1)
        for cell, value in np.ndenumerate(cells) if cells.ndim > 1 else ():
            try:
                float(value)
            except (TypeError, ValueError):
                raise refuse(cell, repr(value)) from None
        raise
    if not checks.is_traced(features) and features.ndim > 1:
        is_usable = np.abs(features) < _LARGEST
        if not is_usable.all():
            cell = tuple(np.argwhere(~is_usable)[0].tolist())
            raise refuse(cell, features[cell])
    return features
