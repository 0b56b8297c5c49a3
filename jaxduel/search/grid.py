"""Every combination of some options' values."""

import inspect
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from jaxduel.config.settings import Node, combinations, grid_values, mark_call, marked, with_options
from jaxduel.core.pytree import Pytree


def grid(base: Callable[..., Node] | Node, /, **lists: Iterable[Any]) -> list[Node]:
    """One policy or environment for each combination of values; the last option runs fastest.

    `simulate` makes the values coordinates of its result. Settings that differ only in traced
    fields share one compiled program.

    Args:
        base: A class, a function that makes the object, or an object whose other options are kept.
        **lists: The values of each option. Dots reach inside: `**{"model.ridge": [0.1, 1]}`.
    """
    if not (callable(base) or isinstance(base, Pytree)):
        raise TypeError(f"grid needs a policy or an environment, or its class, got {base!r}")
    nodes = [marked(with_options(base, values), values) for values in combinations(lists)]
    function, fixed = (base.func, base.keywords) if isinstance(base, partial) else (base, {})
    if inspect.isfunction(function) and function.__name__.isidentifier():  # not a lambda
        for node in nodes:
            mark_call(node, function.__name__, fixed | grid_values(node))
    return nodes
