"""Options whose None stands for a constant, which only `default_constants` works out."""

from typing import Any

from jaxduel.core.contract import Policy, Spec


def where_none(policy: Policy, **defaults: Any) -> dict[str, Any]:
    """The defaults of those options that were left at None."""
    return {name: value for name, value in defaults.items() if getattr(policy, name) is None}


def option_values(policy: Policy, spec: Spec, *names: str) -> list[Any]:
    """Each of these options as it was given, or else its default on this problem."""
    defaults = policy.default_constants(spec)
    return [defaults.get(name, getattr(policy, name)) for name in names]
