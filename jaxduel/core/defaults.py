"""Options whose None stands for a constant, which only `default_constants` works out."""

from typing import Any

from jaxduel.core.contract import Model, Policy, Spec


def where_none(owner: Policy | Model, **defaults: Any) -> dict[str, Any]:
    """The defaults of those options that were left at None."""
    return {name: value for name, value in defaults.items() if getattr(owner, name) is None}


def option_values(owner: Policy | Model, spec: Spec, *names: str) -> list[Any]:
    """Each of these options as it was given, or else its default on this problem."""
    defaults = owner.default_constants(spec)
    return [defaults.get(name, getattr(owner, name)) for name in names]
