"""Finds what each column of a log holds, from the words in its name."""

import re
import reprlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from jaxduel.core.messages import Option, OptionError, check_choice, first_few
from jaxduel.data.readers.text import MAX_OPTION, check_short, quoted, shortened, spelling

Named = Mapping[str, Any]  # a role's column, its list of columns, or None for none
Roles = dict[str, list[int]]

ROLES = (
    *("first", "second", "winner", "loser", "first_score", "second_score"),
    *("wins", "losses", "ties", "count", "date"),
)
_DATE_WORDS = ("date", "datetime", "timestamp", "tstamp", "createdat", "matchdate", "time")
_EXAMPLE = Option("columns", {"first": ..., "second": ..., "winner": ...})

SIDES = (
    *(("left", "right"), ("a", "b"), ("home", "away")),
    *(("first", "second"), ("1", "2"), ("white", "black")),
)
ARM_WORDS = ("", "model", "team", "player", "item", "arm", "option", "candidate", "system", "name")
TIE_WORDS = ("tie", "ties", "draw", "draws", "bothbad", "tiebothbad", "tiesbothbad")
TIE_LABELS = (*TIE_WORDS, "tied", "equal", "both", "neither", "bothgood")
RESULT_WORDS = ("outcome", "result")
_LAST_RESORTS = (*RESULT_WORDS, "preference", "preferred", "choice", "vote", "label")  # for winner


def keyword(text: str) -> str:
    """The same for `Model A`, `model_a` and `modelA`."""
    return re.sub(r"[\W_]+", "", spelling(text[:MAX_OPTION]))


def sided(side: str, words: Sequence[str]) -> set[str]:
    """Each word with the side before or after it, such as `hometeam` and `teamhome`."""
    return {joined for word in words for joined in (word + side, side + word)}


def sides_of(one: str, other: str) -> list[tuple[str, str]]:
    """`[("home", "away")]` for the keywords of `home_team` and `away_team`; or none."""
    return [
        (a, b)
        for pair in SIDES
        for a, b in (pair, pair[::-1])
        if one in sided(a, ARM_WORDS) and other in sided(b, ARM_WORDS)
    ]


def check_named(named: Any) -> None:
    if not isinstance(named, Mapping):
        raise OptionError(
            "columns must be a dict, as in ", _EXAMPLE, f"; got {reprlib.repr(named)}"
        )
    for role, names in named.items():
        check_short("columns", role, *(names if isinstance(names, list | tuple) else [names]))
        check_choice("a key of columns", role, ROLES)
        if role != "ties" and isinstance(names, list | tuple):
            raise ValueError(f"columns[{role!r}] must be one column; only 'ties' takes a list")


class NotALogError(OptionError):
    """The header lacks columns that a log needs."""


def find_roles(header: list[str], named: Named) -> Roles:
    """The places in `header` of the columns to read: those `named`, then those recognised."""
    columns = _Columns(header, named)
    if not columns.has("loser"):
        spellings = [[sided(side, ARM_WORDS) for side in pair] for pair in SIDES]
        columns.find_together(("first", "second"), spellings)
    if columns.has("first", "second"):
        _find_outcome(columns)
    elif not (columns.has("first") or columns.has("second")):
        roles = ("winner", "loser")
        columns.find_together(roles, [[sided(role, (*ARM_WORDS, "id")) for role in roles]])
        columns.find("ties", {*TIE_WORDS, "tied", "istie", "isdraw", *RESULT_WORDS})
    _check_complete(columns)
    if not columns.has("wins"):
        columns.find("count", {"count", "counts", "frequency"})
    for word in _DATE_WORDS:
        columns.find("date", {word})
    if columns.ambiguities:
        raise columns.ambiguities[0]
    return columns.roles


def arm_roles(roles: Mapping[str, Any]) -> tuple[str, str]:
    return ("winner", "loser") if "loser" in roles else ("first", "second")


def is_log(header: list[str], named: Named) -> bool:
    try:
        return bool(find_roles(header, named))
    except ValueError as error:
        return not isinstance(error, NotALogError)


class _Columns:
    """A header, and the roles that its columns have been given so far."""

    def __init__(self, header: list[str], named: Named) -> None:
        self.header, self.named = header, named
        self.keywords = [keyword(name) for name in header]
        self.roles: Roles = {}
        self.ambiguities: list[ValueError] = []  # raised only if this proves to be a log's header
        for role, names in named.items():
            for name in names if isinstance(names, list | tuple) else [names]:
                if name is not None and name != "":
                    self.roles.setdefault(role, []).append(self._named(str(name), role))
        used = Counter(place for places in self.roles.values() for place in places)
        if twice := [place for place in used if used[place] > 1]:
            raise ValueError(f"columns names {quoted(header[twice[0]])} twice")

    def has(self, *roles: str) -> bool:
        return all(role in self.roles for role in roles)

    def matching(self, words: set[str]) -> list[int]:
        used = {place for places in self.roles.values() for place in places}
        return [i for i, word in enumerate(self.keywords) if word in words and i not in used]

    def find(self, role: str, words: set[str]) -> None:
        if self._is_open(role) and (places := self.matching(words)):
            self.roles[role] = places if role == "ties" else [self._only(places, role)]

    def find_together(self, roles: tuple[str, ...], spellings: list[list[set[str]]]) -> None:
        """Takes a column for every role, or none. A column that the user named counts as found."""
        found = [
            [
                self.matching(words) if self._is_open(role) else self.roles.get(role, [])
                for role, words in zip(roles, pair, strict=True)
            ]
            for pair in spellings
        ]
        if whole := [pair for pair in found if all(pair)]:
            for i, role in enumerate(roles):
                self.roles[role] = [self._only([at for pair in whole for at in pair[i]], role)]

    def listing(self) -> str:
        shown = self.header[:12]
        return first_few([quoted(name, shown) for name in shown] + self.header[12:], 12)

    def _is_open(self, role: str) -> bool:
        return role not in self.roles and role not in self.named

    def _named(self, name: str, role: str) -> int:
        places = [i for i, other in enumerate(self.header) if other == name] or [
            i for i, word in enumerate(self.keywords) if word and word == keyword(name)
        ]
        if not places:
            raise NotALogError(f"no column is named {quoted(name)}; there are {self.listing()}")
        return self._only(places, role)

    def _only(self, places: list[int], role: str) -> int:
        if len(set(places)) > 1:
            one, other = (self.header[at] for at in sorted(set(places))[:2])
            both = f"{quoted(one, [other])} and {quoted(other, [one])}"
            cause = f"both {both} could be the {role} column; choose, as in "
            self.ambiguities.append(
                ValueError(f"two columns are named {quoted(one)}; rename one")
                if one == other
                else OptionError(cause, Option("columns", {role: shortened(one)}))
            )
        return places[0]


def _find_outcome(columns: _Columns) -> None:
    one, other = (columns.keywords[columns.roles[role][0]] for role in ("first", "second"))
    # Scores and tallies belong to a side by name, even where `columns` swaps the sides.
    sides = [(one, other), *sides_of(one, other)]

    def by_side(*words: str) -> list[list[set[str]]]:
        return [[sided(side, words) for side in pair] for pair in sides]

    # The ways to give an outcome, best first: their roles, and the spellings of their columns.
    tallies = [[{"wins", "win"}, {"losses", "loss"}], *by_side("wins", "win", "winner")]
    ways: dict[tuple[str, ...], list[list[set[str]]]] = {
        ("winner",): [[{"winner"}]],
        ("wins", "losses"): tallies,
        ("first_score", "second_score"): by_side("score", "goals", "points"),
    }
    begun = [roles for roles in ways if any(map(columns.has, roles))]
    for roles in begun or ways:
        columns.find_together(roles, ways[roles])
        if any(columns.has(*way) for way in ways):
            break
    else:
        for word in () if begun else _LAST_RESORTS:
            columns.find("winner", {word})
    if columns.has("wins"):
        columns.find("ties", {prefix + word for word in TIE_WORDS for prefix in ("", "winner")})


def _check_complete(columns: _Columns) -> None:
    found = set(columns.roles) - {"count", "date"}
    pair = {"first", "second"}
    if found - {"ties"} in ({"winner", "loser"}, pair | {"wins", "losses"}):
        return
    if found in (pair | {"winner"}, pair | {"first_score", "second_score"}):
        return
    raise NotALogError(
        f"its columns ({columns.listing()}) must give two arms and one outcome; name them, as in ",
        _EXAMPLE,
        ". In place of 'winner', name 'first_score' and 'second_score', or 'wins' and "
        "'losses'; or name 'winner' and 'loser' alone",
    )
