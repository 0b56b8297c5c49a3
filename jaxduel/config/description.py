"""Environments and policies as a manifest describes them, which is a stored format."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxduel.config.labels import option_text
from jaxduel.config.settings import grid_values
from jaxduel.core.pytree import Pytree
from jaxduel.engine.fingerprint import array_digest
from jaxduel.store.manifest import Entry, digest


def entries(by_label: Mapping[str, Pytree]) -> list[Entry]:
    """The manifest's `envs` or `policies`."""
    return [
        {
            "label": label,
            "grid": {name: _coordinate(value) for name, value in grid_values(node).items()},
            "options": _plain(node),
        }
        for label, node in by_label.items()
    ]


def _coordinate(value: Any) -> Any:
    """A number, a flag or a text. Data such as a matrix goes by the start of its digest."""
    if value is None:
        return "none"  # Null is kept for an entry that is outside the grid.
    if getattr(value, "shape", None) == ():
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, int | str):
        return value
    if isinstance(value, tuple | list) and all(map(np.isscalar, value)):
        return f"({', '.join(map(str, value))})"
    return option_text(value) or digest(_plain(value))[:8]


def _plain(value: Any) -> Any:
    """Every option as JSON, with a digest in place of each array."""
    if isinstance(value, Pytree):
        fields = {f.metadata.get("option") or f.name: f.name for f in dataclasses.fields(value)}
        options = {option: _plain(getattr(value, name)) for option, name in fields.items()}
        return {"class": type(value).__name__, **options}
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        if value.shape == () and not jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
            return _plain(value.item())
        return {"shape": [*value.shape], "dtype": str(value.dtype), "sha256": array_digest(value)}
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, float):  # 2 and 2.0 are one setting
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    leaves = jax.tree.leaves(value)
    if len(leaves) == 1 and leaves[0] is value:  # The fingerprint covers what a function does.
        return getattr(value, "__name__", type(value).__name__)
    return _plain(leaves)
