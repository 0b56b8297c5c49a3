"""A grid's parameters: the extra coordinates on `env` and `policy`, null outside the grid."""

from collections.abc import Collection, Iterable
from typing import Any

import pandas as pd
import xarray as xr

from jaxduel.core.choices import check_among
from jaxduel.store.collect import is_number

_DIMS = ("env", "policy")


def dimensions(array: xr.DataArray) -> dict[str, str]:
    """The dimension of each parameter, with those of `env` first."""
    return {
        str(name): dim
        for dim in _DIMS
        for name, coordinate in array.coords.items()
        if coordinate.dims == (dim,) and name != dim
    }


def dimension_of(array: xr.DataArray, name: str) -> str:
    known = dimensions(array)
    if not known:
        raise ValueError(f"parameter {name!r} is unknown: these results hold no jaxduel.grid")
    check_among("parameter", name, list(known))
    return known[name]


def values_of(array: xr.DataArray, name: str) -> list[Any]:
    """Plain Python values, with None outside the grid."""
    return [None if pd.isna(value) else value for value in array[name].values.tolist()]


def levels(values: Iterable[Any]) -> list[Any]:
    """The distinct values: numbers rising, anything else in the order given."""
    distinct = list(dict.fromkeys(value for value in values if value is not None))
    return sorted(distinct) if all(map(is_number, distinct)) else distinct


def value_text(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if value.is_integer() and abs(value) < 1e9 else f"{value:g}"


def columns(array: xr.DataArray, taken: Collection[str]) -> dict[str, xr.DataArray]:
    """The parameters by column name; one whose name is `taken` becomes, say, "policy.sd"."""
    return {
        f"{dim}.{name}" if name in taken else name: array[name]
        for name, dim in dimensions(array).items()
    }


def with_parameters(table: pd.DataFrame, array: xr.DataArray) -> pd.DataFrame:
    """A table indexed by (env, policy), with a leading column for each parameter."""
    leading = {
        column: values.sel({values.dims[0]: table.index.get_level_values(values.dims[0]).tolist()})
        for column, values in columns(array, table.columns).items()
    }
    frame = pd.DataFrame({column: v.values for column, v in leading.items()}, table.index)
    return pd.concat([frame, table], axis="columns")
