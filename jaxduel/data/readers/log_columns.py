"""Finds what each column of a log holds, from the words in its name."""

import re
import reprlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from jaxduel.core.messages import Option, OptionError, check_choice, first_few, spelling
from jaxduel.data.readers.cells import MAX_OPTION, check_short, quoted, shortened

Named = Mapping[str, Any]  # a role's column, its list of columns, or None for none
Roles = dict[str, list[int]]

SCORES, TALLIES = ("first_score", "second_score"), ("wins", "losses")
_WAYS = (("winner",), TALLIES, SCORES, ("probability",))  # to give an outcome
OUTCOME_ROLES = tuple(role for way in _WAYS for role in way)
_OPTIONAL = ("ties", "count", "weight", "status", "id", "date", "time")
ROLES = ("first", "second", "loser", *OUTCOME_ROLES, *_OPTIONAL)
_TAKE_LISTS = ("winner", "ties", "status", "id")
# The roles whose columns may prove to mean something else. Two are never named by the user: `check`
# is a further outcome, which must agree, and `maybe_count` is refused if it holds numbers.
MAY_HOLD_ANYTHING = ("check", "maybe_count", "ties", "weight", "status", "id", "time")
_EXAMPLE = Option("columns", {"first": ..., "second": ..., "winner": ...})

SIDES = (
    *(("left", "right"), ("a", "b"), ("home", "away")),
    *(("first", "second"), ("1", "2"), ("white", "black")),
)
ARM_WORDS = (
    *("", "model", "generator", "system", "team", "player"),
    *("item", "arm", "option", "candidate", "name"),
)
TIE_WORDS = ("tie", "ties", "draw", "draws", "bothbad", "tiebothbad", "tiesbothbad")
RESULT_WORDS = ("outcome", "result", "ftr", "res")
SCORE_CELL_WORDS = ("score", "ft", "fulltime", "finalscore")
LOSER_WORDS = ("loser", "losingteam", "losername")
_VERDICTS = ("winner", "preference", "preferred", "choice", "vote", "verdict", "win")
_LABELS = ("winner", *RESULT_WORDS, *_VERDICTS[1:], "label", *SCORE_CELL_WORDS)  # best first
VOIDING_FLAGS = (
    *("cancelled", "canceled", "postponed", "abandoned", "void", "invalid", "failed"),
    *("exclude", "excluded", "skip", "skipped", "ignore", "ignored", "discard", "discarded"),
    *("deleted", "removed", "duplicate", "error"),
)
_DUELS = ("match", "game", "battle", "duel", "comparison", "vote", "fixture")
ID_WORDS = (*(f"{word}id" for word in _DUELS[::-1]), "id", "uuid")
_DATES = ("date", "datetime", "timestamp", "tstamp", "createdat", "matchdate", "gamedate", "time")
# These are passed over unless they hold dates.
MAYBE_DATES = ("ts", "created", "starttime", "day", "datetimeindex")

# Patterns for keywords. They list what may stand beside the main word, since `token_count`,
# `winner_weight`, `birth_date` and `marital_status` say nothing of a duel.
_DUEL = "|".join(_DUELS) + "|judge?ment|annotation|assignment"
_RATER = "worker|judge|annotator|rater|user|voter"
_UNIT = f"{_DUEL}|{_RATER}|row|record|pair|win|sample|obs|observation|response|rating|trial"
_NUMBER_OF, _ZONE = "n|num|number|numberof|total", "(utc|gmt|local)?"
_TIES = (
    f"(is|was|winner|{_NUMBER_OF})?({'|'.join(TIE_WORDS)}|tied|drawn|equal|nopreference)"
    "(flag|count)?"
)
_MAYBE_COUNT = (
    "n|w|num|number|weighting|importance|multiplier"
    f"|({_NUMBER_OF})?(({_UNIT})e?s|obs|times|repeats|repetitions|reps|occurrences)"
    f"|(({_UNIT})e?s?|total|sampling|survey|importance|case|edge)?"
    "(count|cnt|freq|frequency|weight|wt|wgt)s?"
)
_STATUS = (
    f"({_DUEL}|event|task|review|result|is|has)?(status(short|long|type|name)?|state|anony|anonymous"
    f"|valid|played|finished|completed|included?|keep|{'|'.join(VOIDING_FLAGS)})"
)
_MAYBE_ID = f"({_DUEL})(no|num|number|id)|(event|row|record)id"
_DATE = (
    f"({_DUEL}|event|tourney|tournament|start)?{_ZONE}(date|datetime|timestamp)(played)?{_ZONE}"
    "|(played|voted|started|submitted|created)(at|on)"
)
_TIME = f"({_DUEL}|start|kickoff)?{_ZONE}time(ofday)?{_ZONE}|hour"
# Such as `human_winner`, but not a forecast, the toss or the first half.
_SECOND_VERDICT = (
    "(?!.*(pred|expect|toss|half|prev)).*(winner|preference|verdict|choice|decision|judge?ment)\\d?"
    f"|(winner|winning|chosen|better|preferred|selected)({'|'.join(ARM_WORDS)})"
    "|(human|gold|true|judge|final)(label|vote|outcome|result)"
)


def keyword(text: str) -> str:
    """The same for `Model A`, `model_a` and `modelA`."""
    return re.sub(r"[\W_]+", "", spelling(text[:MAX_OPTION]))


def sided(side: str, words: Sequence[str]) -> set[str]:
    """Each word with the side before or after it, such as `hometeam` and `teamhome`."""
    return {joined for word in words for joined in (word + side, side + word)}


def sides_of(one: str, other: str) -> list[tuple[str, str]]:
    """`[("home", "away")]` for the keywords of `home_team` and `away_team`; or none."""
    pairs = [pair[::way] for pair in (*SIDES, ("winner", "loser")) for way in (1, -1)]
    return [(a, b) for a, b in pairs if one in sided(a, ARM_WORDS) and other in sided(b, ARM_WORDS)]


def arm_roles(roles: Mapping[str, Any]) -> tuple[str, str]:
    return ("winner", "loser") if "loser" in roles else ("first", "second")


def ignoring(role: str) -> Option:
    return Option("columns", {role: None})


def listed(names: Any) -> list[Any]:
    """What `columns` gives for a role, as a list."""
    names = names if isinstance(names, list | tuple) else [names]
    return [name for name in names if name is not None and name != ""]


def check_named(named: Any) -> None:
    if not isinstance(named, Mapping):
        got = reprlib.repr(named)
        raise OptionError("columns must be a dict, as in ", _EXAMPLE, f"; got {got}")
    for role, names in named.items():
        check_short("columns", role, *listed(names))
        check_choice("a key of columns", role, ROLES)
        if role not in _TAKE_LISTS and isinstance(names, list | tuple):
            raise ValueError(f"columns[{role!r}] must be one column, not a list")


class NotALogError(OptionError):
    """The header lacks columns that a log needs."""


def find_roles(source: str, header: list[str], named: Named) -> Roles:
    """The places in `header` of the columns to read: those `named`, then those recognised."""
    columns = _Columns(source, header, named)
    if not columns.has("loser"):
        columns.find_pair(("first", "second"), SIDES, ARM_WORDS)
    if not columns.roles.keys() & {"first", "second"}:
        columns.find_pair(("winner", "loser"), [("winner", "loser")], (*ARM_WORDS, "id"))
    if columns.has(*arm_roles(columns.roles)):
        _find_outcomes(columns)
    ways = [way for way in _WAYS if columns.roles.keys() & way]
    is_whole = ways and all(columns.has(*way) for way in [*ways, arm_roles(columns.roles)])
    n_arms = sum(
        len(columns.roles.get(role, [])) for role in ("first", "second", "winner", "loser")
    )
    if not is_whole or (columns.has("loser") and n_arms > 2):
        raise NotALogError(
            f"{source}: its columns ({columns.listing()}) must give two arms and one outcome; "
            "name them, as in ",
            _EXAMPLE,
            ". In place of 'winner', name 'first_score' and 'second_score', 'wins' and 'losses', "
            "or 'probability'; or name 'winner' and 'loser' alone",
        )
    _find_the_rest(columns)
    if columns.ambiguities:
        raise columns.ambiguities[0]
    return columns.roles


def is_log(header: list[str], named: Named) -> bool:
    try:
        return bool(find_roles("", header, named))
    except ValueError as error:
        return not isinstance(error, NotALogError)


class _Columns:
    """A header, and the roles that its columns have been given so far."""

    def __init__(self, source: str, header: list[str], named: Named) -> None:
        self.source, self.header, self.named = source, header, named
        self.keywords = [keyword(name) for name in header]
        self.ambiguities: list[ValueError] = []  # raised only if this proves to be a log's header
        roles = {role: [self._named(name, role) for name in listed(named[role])] for role in named}
        self.roles: Roles = {role: places for role, places in roles.items() if places}
        used = [place for places in roles.values() for place in places]
        if twice := [place for place in used if used.count(place) > 1]:
            raise ValueError(f"{source}: columns names {quoted(header[twice[0]])} twice")

    def has(self, *roles: str) -> bool:
        return all(role in self.roles for role in roles)

    def matching(self, role: str, words: Collection[str]) -> list[int]:
        """The role's columns if it is settled, and otherwise the free ones with such names."""
        if role in self.roles or role in self.named:
            return self.roles.get(role, [])
        used = {place for places in self.roles.values() for place in places}
        return [i for i, word in enumerate(self.keywords) if word in words and i not in used]

    def like(self, pattern: str) -> list[str]:
        """The header's keywords that fit the pattern."""
        return [word for word in self.keywords if re.fullmatch(pattern, word)]

    def find_all(self, role: str, words: Collection[str]) -> None:
        if places := self.matching(role, words):
            self.roles[role] = places

    def find_best(self, role: str, words: Sequence[str]) -> None:
        for word in words:
            if role not in self.roles and (places := self.matching(role, [word])):
                self.roles[role] = [self._only(places, role)]

    def find_pair(self, roles: Sequence[str], sides: Sequence[Any], words: Sequence[str]) -> None:
        """Takes a column for both roles, or neither. One that the user named counts as found."""
        found = [
            [self.matching(role, sided(side, words)) for role, side in zip(roles, two, strict=True)]
            for two in sides
        ]
        for role, *places in zip(roles, *filter(all, found), strict=True):
            if places:
                self.roles[role] = [self._only([at for some in places for at in some], role)]

    def listing(self) -> str:
        shown = self.header[:12]
        return first_few([quoted(name, shown) for name in shown] + self.header[12:], 12)

    def _named(self, name: Any, role: str) -> int:
        places = [i for i, other in enumerate(self.header) if other == str(name)]
        if not places and isinstance(name, int) and 0 <= name < len(self.header):
            return name
        if not places and isinstance(name, str) and (word := keyword(name)):
            places = [i for i, other in enumerate(self.keywords) if other == word]
        if not places:
            cause = f"no column is named {quoted(str(name))}; there are {self.listing()}"
            raise NotALogError(f"{self.source}: {cause}")
        return self._only(places, role)

    def _only(self, places: list[int], role: str) -> int:
        if len(set(places)) > 1:
            one, other = (self.header[at] for at in sorted(set(places))[:2])
            both = f"{self.source}: both {quoted(one, [other])} and {quoted(other, [one])}"
            advice = Option("columns", {role: shortened(one)})
            self.ambiguities.append(
                ValueError(f"{self.source}: two columns are named {quoted(one)}; rename one")
                if one == other
                else OptionError(f"{both} could be the {role} column; choose, as in ", advice)
            )
        return places[0]


def _find_outcomes(columns: _Columns) -> None:
    """Every column that says how a row ended, unless the user has chosen among them."""
    one, other = (columns.keywords[columns.roles[role][0]] for role in arm_roles(columns.roles))
    # Scores and tallies belong to a side by name, even where `columns` swaps the sides.
    sides = [(one, other), *sides_of(one, other)]
    chosen = {role for role in OUTCOME_ROLES if listed(columns.named.get(role))}
    if not columns.has("loser") and (not chosen or chosen & {*TALLIES}):
        columns.find_pair(TALLIES, [TALLIES, ("win", "loss")], [""])
        columns.find_pair(TALLIES, sides, ("wins", "win", "winner"))
    if not chosen or chosen & {*SCORES}:
        columns.find_pair(SCORES, sides, ("score", "goals", "points"))
        initials = [(a[0], b[0]) for a, b in sides if {a, b} == {"home", "away"}]
        columns.find_pair(SCORES, [(f"ft{a}", f"ft{b}") for a, b in initials] + initials, ["g"])
    if columns.has("loser"):
        columns.find_all("check", RESULT_WORDS)
    elif not chosen:
        if len(columns.matching("winner", ("g1winner", "g2winner"))) == 2:  # MT-Bench
            columns.find_all("winner", ("g1winner", "g2winner"))
        words = _VERDICTS if columns.has(*SCORES) else _LABELS
        columns.find_best("winner", ["winner"] if columns.has(*TALLIES) else words)
        columns.find_all("check", [*_LABELS, *LOSER_WORDS, *columns.like(_SECOND_VERDICT)])
        # With a chance for each side, as in a forecast, the first's may leave out draws.
        chances = ("p", "prob", "probability", "winprob")
        ours, theirs = (set().union(*(sided(two[i], chances) for two in sides)) for i in (0, 1))
        if not columns.roles.keys() & OUTCOME_ROLES and theirs.isdisjoint(columns.keywords):
            columns.find_best("probability", sorted(ours))


def _find_the_rest(columns: _Columns) -> None:
    columns.find_all("ties", columns.like(_TIES))
    columns.find_all("status", columns.like(_STATUS))
    columns.find_best("id", [*ID_WORDS, *columns.like(_MAYBE_ID)])
    if columns.has("id") and not isinstance(columns.named.get("id"), list | tuple):
        # One task may go to several raters, and one match may have several games.
        parts = columns.like(f"({_RATER}|turn|set|leg|map|game|round)(id|no|num|number)?")
        columns.roles["id"] += columns.matching("", parts)
    columns.find_best("date", [*_DATES, *columns.like(_DATE), *MAYBE_DATES])
    if columns.has("date"):
        columns.find_best("time", ["time", "kickoff", *columns.like(_TIME), *_DATES[1:4]])
    columns.find_best("weight", ("weight", "weights", "sampleweight"))
    columns.find_best("count", ("count", "counts", "frequency", "freq", "multiplicity"))
    if "count" not in columns.named and "weight" not in columns.named:
        # pandas' `groupby(…).size()` adds one column, which it calls "size" or 0.
        is_alone = len(columns.matching("", columns.keywords)) == 1 and "1" not in columns.header
        sizes = ("size", "total", "0") if is_alone and not columns.has(*SCORES) else ()
        columns.find_all("maybe_count", [*columns.like(_MAYBE_COUNT), *sizes])
