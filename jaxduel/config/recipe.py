"""A policy as JSON: enough to rebuild one that we ship, and to recognise any other."""

import functools
import math
from typing import Any

import jax
import numpy as np

from jaxduel.config import catalogue
from jaxduel.core.contract import Model, Policy
from jaxduel.core.pytree import Pytree, options


class NotShipped(Exception):
    """A recipe holds something that only the user's own code can make."""


def recipe_of(value: Any) -> Any:
    """A stored format. Unlike a manifest's description, it keeps arrays whole, for `built`."""
    if isinstance(value, Pytree):
        name, fields = type(value).__name__, options(value).items()
        given = {option: recipe_of(getattr(value, field.name)) for option, field in fields}
        return {"class": name, "shipped": _shipped().get(name) is type(value), "options": given}
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        if jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
            value = jax.random.key_data(value)  # type: ignore[arg-type]
        items = recipe_of(value.tolist())
        return {"array": items} if value.shape else items
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, tuple | list):
        return [recipe_of(item) for item in value]
    leaves = jax.tree.leaves(value)
    if len(leaves) == 1 and leaves[0] is value:  # The program's digest covers what a function does.
        return {"opaque": getattr(value, "__name__", type(value).__name__)}
    return {"opaque": type(value).__name__, "leaves": recipe_of(leaves)}


def built(recipe: Any) -> Any:
    """The object again. Only our own classes are looked up, so a file can run no other code."""
    if isinstance(recipe, list):
        return tuple(map(built, recipe))
    if not isinstance(recipe, dict):
        return recipe
    if "array" in recipe:
        return np.array(built(recipe["array"]))
    if "float" in recipe:
        return float(recipe["float"])
    if "opaque" in recipe or not recipe["shipped"] or recipe["class"] not in _shipped():
        raise NotShipped(recipe.get("opaque") or recipe["class"])
    cls = _shipped()[recipe["class"]]
    if newer := sorted(recipe["options"].keys() - options(cls).keys()):
        raise NotShipped(f"{cls.__name__}'s option {newer[0]}")
    return cls(**{option: built(value) for option, value in recipe["options"].items()})


def difference(saved: Any, given: Any, path: str = "policy") -> str | None:
    """The first difference between two recipes, in words. Options added since do not count."""
    if not (_is_node(saved) and _is_node(given) and saved["class"] == given["class"]):
        return None if saved == given else f"{path} was {_text(saved)}, and is {_text(given)}"
    for option, value in saved["options"].items():
        if option not in given["options"]:
            return f"{path} had the option {option}, and has not"
        if found := difference(value, given["options"][option], f"{path}.{option}"):
            return found
    return None


def _is_node(recipe: Any) -> bool:
    return isinstance(recipe, dict) and "class" in recipe


def _text(recipe: Any) -> str:
    return f"{recipe['class'] if _is_node(recipe) else recipe!s:.60}"


@functools.cache
def _shipped() -> dict[str, Any]:
    ours = catalogue.shipped(Policy) | catalogue.shipped(Model)
    return {name: cls for name, cls in ours.items() if isinstance(cls, type)}
