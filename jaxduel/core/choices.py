"""Checks a name that a user typed against those that the results hold."""

import difflib
from collections.abc import Sequence
from typing import Any

_CHOICES_NAMED = 12


def check_among(name: str, value: Any, choices: Sequence[Any]) -> None:
    """Requires one of `choices`, and suggests the nearest."""
    if value in choices:
        return
    texts = {choice.lower(): choice for choice in choices if isinstance(choice, str)}
    typed = str(value).lower()
    # "ridge" is far from "model.ridge" letter by letter, and is what people type.
    nearest = [text for text in texts if text.endswith(f".{typed}")]
    nearest += difflib.get_close_matches(typed, texts, n=1)
    hint = f" Did you mean {texts[nearest[0]]!r}?" if nearest else ""
    known = f"Choose from: {listed(choices)}." if choices else "There are none."
    raise ValueError(f"{name} {value!r} is unknown.{hint} {known}")


def listed(choices: Sequence[Any]) -> str:
    more = f" and {len(choices) - _CHOICES_NAMED} more" if len(choices) > _CHOICES_NAMED else ""
    return ", ".join(map(repr, choices[:_CHOICES_NAMED])) + more
