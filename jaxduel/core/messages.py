"""Helpers for messages: errors and warnings that name options, unknown choices, and short lists.

A message that names options is given in parts, each of which is text, an `Option` or another error:

    raise OptionError("no arm beats every other; use ", Option("winner", "borda"))

Python shows `winner='borda'`, and the command shows `--winner borda`. To add to a message that
was caught, pass the error as a part, since an f-string would turn its options into plain text.
"""

import difflib
import re
from collections.abc import Collection, Hashable, Sequence
from typing import Any, NamedTuple

_CHOICES_NAMED = 40
# Controls, line ends, bidirectional overrides, surrogates, and the two non-characters that XML
# forbids. `str.isprintable` would also reject the joiners and spaces that real scripts need.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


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


def printable(text: str) -> str:
    """The text on one line, safe for a terminal or an SVG: control characters become escapes."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def first_few(items: Sequence[str], at_most: int) -> str:
    """A list for a message, such as "a, b and 5 more"."""
    more = f" and {len(items) - at_most:,} more" if len(items) > at_most else ""
    return ", ".join(items[:at_most]) + more


def check_choice(
    name: str, value: Any, choices: Collection[Any], *, error: type[Exception] = ValueError
) -> None:
    """Requires one of `choices`, and suggests the nearest."""
    if isinstance(value, Hashable) and value in choices:
        return
    texts = {choice.lower(): choice for choice in choices if isinstance(choice, str)}
    typed = str(value).lower()
    # "ridge" is far from "model.ridge" letter by letter, and is what people type.
    nearest = [text for text in texts if text.endswith(f".{typed}")]
    nearest += difflib.get_close_matches(typed, texts, n=1)
    hint = f" Did you mean {texts[nearest[0]]!r}?" if nearest else ""
    known = f"Choose from: {listed(choices)}." if choices else "There are none."
    raise error(f"{name} {value!r} is unknown.{hint} {known}")


def listed(choices: Collection[Any]) -> str:
    """Choices for a message. Any but a plain word is quoted, since a label may hold a comma."""
    return first_few(
        [str(c) if str(c).isidentifier() else repr(c) for c in choices], _CHOICES_NAMED
    )


def _literal(value: Any) -> str:
    """The value as Python writes it. In a dict, `...` stands for what the user must fill in."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, float):
        return f"{value:g}"
    return "…" if value is ... else repr(value)
