"""The words with which logs name their columns and their outcomes."""

import re
from collections.abc import Sequence

from jaxduel.data.text import spelling

SIDES = (
    *(("left", "right"), ("a", "b"), ("home", "away")),
    *(("first", "second"), ("1", "2"), ("white", "black")),
)
ARM_WORDS = ("", "model", "team", "player", "item", "arm", "option", "candidate", "system", "name")
TIE_WORDS = ("tie", "ties", "draw", "draws", "bothbad", "tiebothbad", "tiesbothbad")
TIE_LABELS = (*TIE_WORDS, "tied", "equal", "both", "neither", "bothgood")
RESULT_WORDS = ("outcome", "result")


def keyword(text: str) -> str:
    """The same for `Model A`, `model_a` and `modelA`."""
    return re.sub(r"[\W_]+", "", spelling(text))


def sided(side: str, words: Sequence[str]) -> set[str]:
    return {joined for word in words for joined in (word + side, side + word)}


def sides_of(one: str, other: str) -> list[tuple[str, str]]:
    """`[("home", "away")]` for the keywords of `home_team` and `away_team`; or none."""
    return [
        (a, b)
        for pair in SIDES
        for a, b in (pair, pair[::-1])
        if one in sided(a, ARM_WORDS) and other in sided(b, ARM_WORDS)
    ]
