"""Helpers for messages: errors and warnings that name options, and short lists.

Such a message is given in parts, each of which is text, an `Option` or another error:

    raise OptionError("no arm beats every other; use ", Option("winner", "borda"))

Python shows `winner='borda'`, and the command shows `--winner borda`. To add to a message that
was caught, pass the error as a part, since an f-string would turn its options into plain text.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Option(NamedTuple):
    """A keyword argument, with the value to show, if any."""

    name: str
    value: Any = None

    def __str__(self) -> str:
        return f"{self.name}={'' if self.value is None else _literal(self.value)}"


class OptionError(ValueError):
    """A mistake whose message names options."""

    def __str__(self) -> str:
        return "".join(map(str, self.args))


class OptionWarning(UserWarning):
    """A warning whose message names options."""

    def __str__(self) -> str:
        return "".join(map(str, self.args))


def first_few(items: Sequence[str], at_most: int) -> str:
    """A list for a message, such as "a, b and 5 more"."""
    more = f" and {len(items) - at_most:,} more" if len(items) > at_most else ""
    return ", ".join(items[:at_most]) + more


def _literal(value: Any) -> str:
    """The value as Python writes it. In a dict, `...` stands for what the user must fill in."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, float):
        return f"{value:g}"
    return "…" if value is ... else repr(value)
