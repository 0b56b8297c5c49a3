"""Text for people: messages that name options, unknown choices, short lists and readable names.

A message that names options is given in parts, each of which is text, an `Option` or another error:

    raise OptionError("no arm beats every other; use ", Option("winner", "borda"))

Python shows `winner='borda'`, and the command shows `--winner borda`. To add to a message that
was caught, pass the error as a part, since an f-string would turn its options into plain text.
"""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

_CHOICES_NAMED = 40
_MOST_DIFFERENCES = 2  # that the label of a long name shows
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
    return _UNPRINTABLE.sub(lambda found: _escape(found[0]), text)


def spelling(name: str) -> str:
    """The same for names that differ only in letter case, spacing or how accents are encoded."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def text_width(text: str) -> int:
    """The columns that it takes: two for a Chinese character or an emoji, none for an accent."""
    shown = (char for char in text if unicodedata.category(char) not in ("Mn", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in shown)


def characters_in(width: int, text: str) -> int:
    """About how many of the text's characters fit in `width` columns."""
    start = text[:width]
    return min(width, width * len(start) // (text_width(start) or 1)) or width


def readable(names: Iterable[str], width: int, escaped: Iterable[str] = ()) -> dict[str, str]:
    """A printable label for each name, of about `width` columns at most. No two look alike.

    A long name keeps its ends, and the places where it differs from those with the same ends.
    Names that differ only in white space show it. Labels that are still alike are numbered.
    The characters `escaped` are written as escapes too.
    """
    escapes = {ord(char): _escape(char) for char in escaped}
    spaces = dict.fromkeys(map(ord, "\t\n\r"), " ")
    texts = {name: printable(name.translate(escapes | spaces)) for name in dict.fromkeys(names)}
    for name in (name for group in _alike(texts) for name in group):
        hidden = {ord(char): _escape(char) for char in set(name) if not char.isprintable()}
        texts[name] = name.translate(escapes | hidden | {ord(" "): "␣"})

    places: dict[str, list[int]] = {name: [] for name in texts}
    labels = {name: _cut(text, width, []) for name, text in texts.items()}
    for _ in range(_MOST_DIFFERENCES):
        for group in _alike(labels):
            columns = enumerate(zip_longest(*(texts[name] for name in group)))
            difference = next((i for i, chars in columns if len(set(chars)) > 1), 0)
            for name in group:
                places[name].append(difference)
                labels[name] = _cut(texts[name], width, places[name])
    while groups := _alike(labels):
        for group in groups:
            labels |= {name: f"{labels[name]} #{n}" for n, name in enumerate(group, 1)}
    return labels


def quoted_names(names: Iterable[str], width: int) -> dict[str, str]:
    """The `readable` label of each name, in quotes."""
    return {
        name: repr(name) if label == name and name.isprintable() else f"'{label}'"
        for name, label in readable(names, width).items()
    }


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


def _escape(char: str) -> str:
    return char.encode("unicode_escape").decode()


def _alike(labels: dict[str, str]) -> list[list[str]]:
    """The groups of names whose labels differ at most in what cannot be seen."""
    groups = defaultdict(list)
    for name, label in labels.items():
        unseen = {ord(char): None for char in set(label) if unicodedata.category(char) == "Cf"}
        groups[" ".join(unicodedata.normalize("NFC", label.translate(unseen)).split())].append(name)
    return [group for group in groups.values() if len(group) > 1]


def _cut(text: str, width: int, places: list[int]) -> str:
    """Keeps both ends and what is around each of `places`, in equal parts."""
    length, room = len(text), characters_in(width, text)
    if length <= room:
        return text
    part = room // (2 + len(places))
    starts = [0, length - part, *(place - part // 2 for place in places)]
    kept = {i for start in starts for i in range(start, start + part) if 0 <= i < length}
    return "".join("…" * (i > 0 and i - 1 not in kept) + text[i] for i in sorted(kept))


def _literal(value: Any) -> str:
    """The value as Python writes it. In a dict, `...` stands for what the user must fill in."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, float):
        return f"{value:g}"
    return "…" if value is ... else repr(value)
