"""The user's features: their checks, and the scaling that brings them to about unit length.

The papers' constants, and so the defaults, assume that length. All of this is done before anything
becomes float32, in which an offset such as a Unix time would swamp the differences between arms.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxduel.core import checks
from jaxduel.core.matrices import array_module

LONGEST = 8.0  # An arm that is still longer than this is an outlier, and is shortened to it.
_BAND = 2.0  # Lengths within this factor of 1 count as about 1.
_LEAST_SPREAD = 1 / 3  # Unit vectors that all point one way may spread as little as this.
_FAINT = 0.05  # A column that varies by less than this share of the others is in other units.
_LARGEST = 1e100  # Below this, squares are finite in float64.
_JITTER = 1e-14  # Values that differ by less than this share differ only by rounding.
_FEW_ROWS = 8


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
    is_faint = varies & (spreads < _FAINT / slack * usual_spread)
    # Among a few arms, a column can vary little by chance.
    is_even = ~is_faint.any() | (len(features) < _FEW_ROWS)
    is_off_centre = (xp.abs(centre) > slack / 2) & (_typical(features) > 1.05)
    spread = length(deviations)
    is_unit = is_about_1(length(features)) & is_about_1(spread, least=_LEAST_SPREAD)
    stays = is_even & is_unit & ~is_off_centre.any()
    keeps_units = stays | (is_even & is_about_1(spread))

    divisors = xp.where(varies, spreads, xp.inf)
    scale = divisors * xp.where(varies.any(), length(deviations / divisors), 1)
    return Scaling(xp.where(stays, 0, centre), xp.where(keeps_units, 1, scale))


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
