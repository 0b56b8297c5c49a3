"""The parameters of a grid, as extra coordinates along `env` and `policy`.

A parameter is NaN or None for an environment or policy that is outside its grid.
"""

import numbers
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jaxduel.core.messages import check_choice
from jaxduel.store.manifest import LISTS, Manifest


def coordinates(manifest: Manifest, taken: Collection[str]) -> dict[str, Any]:
    """Each parameter with its dimension. A name that is `taken` becomes, say, "policy.seed"."""
    grids = {dim: [entry["grid"] for entry in manifest[field]] for dim, field in LISTS.items()}
    names = {dim: dict.fromkeys(name for grid in grids[dim] for name in grid) for dim in grids}
    clashes = {*taken, *(names["env"].keys() & names["policy"].keys())}
    return {
        f"{dim}.{name}" if name in clashes else name: (dim, _coordinate(name, grids[dim]))
        for dim in grids
        for name in names[dim]
    }


def dimensions(array: xr.DataArray) -> dict[str, str]:
    """The dimension of each parameter, with those of `env` first."""
    return {
        str(name): dim
        for dim in LISTS
        for name, coordinate in array.coords.items()
        if coordinate.dims == (dim,) and name != dim
    }


def dimension_of(array: xr.DataArray, name: str) -> str:
    """The dimension of a parameter that the user named. Refuses an unknown one."""
    known = dimensions(array)
    if not known:
        raise ValueError(f"parameter {name!r} is unknown: these results hold no jaxduel.grid")
    check_choice("parameter", name, list(known))
    return known[name]


def values_of(array: xr.DataArray, name: str) -> list[Any]:
    """A parameter's plain Python values, with None outside the grid."""
    return [None if pd.isna(value) else value for value in array[name].values.tolist()]


def levels(values: Iterable[Any]) -> list[Any]:
    """The distinct values: numbers in rising order, and anything else in the order given."""
    distinct = list(dict.fromkeys(value for value in values if value is not None))
    return sorted(distinct) if all(map(is_number, distinct)) else distinct


def value_text(value: Any) -> str:
    """A value as labels and tables show it: 2.0 is "2"."""
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if value.is_integer() and abs(value) < 1e9 else f"{value:g}"


def is_number(value: Any) -> bool:
    """Whether it is a real number. True and False do not count."""
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _coordinate(name: str, grids: list[dict[str, Any]]) -> np.ndarray:
    values = [grid.get(name) for grid in grids]
    given = [value for value in values if value is not None]
    if all(map(is_number, given)):
        return np.array([np.nan if value is None else value for value in values])
    return np.array(values, object)
