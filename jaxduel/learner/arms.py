"""A learner's arms: their names and their features."""

import numbers
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from typing import Any, TypeAlias

import jax
import numpy as np

from jaxduel.core import checks

Name: TypeAlias = str | int


class Arms:
    """Names are matched by their text, so arm 3 is also the "3" of a form or a file."""

    def __init__(self, arms: int | Iterable[Name]) -> None:
        if isinstance(arms, numbers.Integral):
            checks.check_integer("arms", arms, at_least=2, at_most=checks.MAX_ARMS)
            arms = range(arms)
        # The order of a set changes from one process to the next, and the choices would with it.
        if isinstance(arms, str | set | frozenset) or not isinstance(arms, Iterable):
            for holder, where in (
                (arms, ".names"),
                (getattr(arms, "origin", None), ".origin.names"),
            ):
                if hasattr(holder, "names"):
                    raise ValueError(
                        f"arms must be a list of names: pass this {type(arms).__name__}'s {where}"
                    )
            raise ValueError(f"arms must be a list of names or a count, got {arms!r:.80}")
        self.names = tuple(map(_name, arms))
        self.places = {str(name): place for place, name in enumerate(self.names)}
        if len(self.places) < len(self.names):
            repeated, _ = Counter(map(str, self.names)).most_common(1)[0]
            raise ValueError(f"arms has {repeated!r} more than once; names must differ")

    def named(self, arms: Iterable[int]) -> tuple[Name, ...]:
        return tuple(self.names[arm] for arm in arms)

    def features(self, given: Any, dim: int | None) -> np.ndarray:
        """`[K, d]`, from an array in the arms' order, or from a dict or a DataFrame by name."""
        if isinstance(given, Mapping):
            given = self._in_order(given.keys(), list(given.values()))
        elif hasattr(given, "columns") and hasattr(given, "loc"):
            labels = list(given.index)
            is_unlabelled = labels == list(range(len(labels))) and not self._are_names(labels)
            given = given if is_unlabelled else self._in_order(labels, given.to_numpy())
        return checked_features(given, {"arms": len(self.names), "dim": dim})

    def _are_names(self, labels: list[Any]) -> bool:
        return sorted(map(str, labels)) == sorted(self.places)

    def _in_order(self, labels: Set[Any] | list[Any], rows: Any) -> list[Any]:
        by_name = dict(zip(map(str, labels), rows, strict=True))
        if missing := [name for name in self.places if name not in by_name]:
            raise ValueError(f"features has no row named {missing[0]!r}")
        if len(by_name) < len(rows):
            raise ValueError("features has two rows with one name")
        return [by_name[name] for name in self.places]


def checked_features(given: Any, sizes: dict[str, int | None]) -> np.ndarray:
    """A copy, in the precision of the run. A size of None may be anything."""
    wanted = ", ".join(name if size is None else f"{name}={size}" for name, size in sizes.items())
    try:
        features = np.asarray(given, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"features must be numbers, of shape [{wanted}]: {error}") from None
    if features.ndim != len(sizes) or any(
        size not in (None, actual)
        for size, actual in zip(sizes.values(), features.shape, strict=True)
    ):
        raise ValueError(f"features must have shape [{wanted}], got {list(features.shape)}")
    checks.check_finite("features", features)
    dtype = jax.dtypes.canonicalize_dtype(float)
    # Their squares would overflow inside `select`, which would then choose from NaN, unseen.
    if (largest := np.abs(features).max(initial=0)) > np.finfo(dtype).max ** 0.4:
        raise ValueError(f"features reach {largest:g}, too large for {dtype}; rescale them")
    return features.astype(dtype)


def _name(given: Any) -> Name:
    if isinstance(given, str):
        return str(given)
    if isinstance(given, numbers.Integral) and not isinstance(given, bool):
        return int(given)
    raise ValueError(f"an arm's name must be a text or a whole number, got {given!r:.80}")
