"""How each row of a log ended, from labels, names, scores or probabilities, which must agree."""

import re
from collections.abc import Iterator

import numpy as np

from jaxduel.core.checks import MAX_ARMS
from jaxduel.core.messages import Option, spelling
from jaxduel.data.readers.cells import ReadOptions, label, quoted, unclear_marks
from jaxduel.data.readers.log_columns import (
    ARM_WORDS,
    LOSER_WORDS,
    SCORE_CELL_WORDS,
    SCORES,
    SIDES,
    TALLIES,
    TIE_WORDS,
    keyword,
    sided,
    sides_of,
)
from jaxduel.data.readers.log_table import Column, Table
from jaxduel.data.readers.names import Arms

_SHARES = {"first": 1.0, "second": 0.0, "tie": 0.5}
_TIES = {*TIE_WORDS, "tied", "drawn", "equal", "both", "neither", "bothgood"}
_TIES |= {"tieinconsistent", "tievote", "bothbadvote"}
_SYMBOLS = {"1-0": 1.0, "0-1": 0.0, "1/2-1/2": 0.5, "=": 0.5, "win": 1.0, "loss": 0.0}
_SCORE_CELL = re.compile(r"(\d{1,3}(?:\.5)?) ?[-–−:] ?(\d{1,3}(?:\.5)?)")


def is_graded(table: Table) -> bool:
    """AlpacaEval's `preference` runs from 1 for the first generator to 2, and 0 is a draw."""
    names = sorted(keyword(column.name) for column in table.having("first", "second", "winner"))
    if names == ["model1", "model2", "preference"]:  # whose whole numbers could be any code
        return bool((np.abs(table.column("winner").numbers() - 1.5) < 0.5).any())
    return names == ["generator1", "generator2", "preference"]


def _graded(table: Table, column: Column, options: ReadOptions) -> np.ndarray | None:
    if not is_graded(table) or _SHARES.keys() & options.outcomes.values():
        return None
    if not ((values := column.numbers()) > 1).any() and not (values == 1).all():
        return None  # these are labels, or 0 may be a side
    if (bad := ~((values >= 1) & (values <= 2) | (values == 0))).any():
        raise column.fault(bad, "{} is not a preference from 1 to 2")
    is_first = keyword(table.column("first").name).endswith("1")
    return np.where(values == 0, 0.5, 2 - values if is_first else values - 1)


def first_shares(table: Table, arms: Arms, options: ReadOptions, drawn: np.ndarray) -> np.ndarray:
    """`[N]` the first arm's share of each row's win. `drawn` marks the rows flagged as ties."""
    if "loser" in table.columns:
        for column in table.having("check"):  # a result may also say "KO" or "2-1"
            drawn = drawn | column.map(lambda text: keyword(text) in _TIES)
        _check_winners(table, arms, options.outcomes)
    (column, shares), *others = _verdicts(table, arms, options, drawn)
    for other, theirs in others:
        if (differ := ((shares - 0.5) * (theirs - 0.5) <= 0) & (shares != theirs) & ~drawn).any():
            cause = f"{{}} disagrees with {quoted(other.name)}; name the one to use, as in "
            raise column.fault(differ, cause, _choosing(column), " or ", _choosing(other))
    if column.role in SCORES:
        _check_coded_verdicts(table, shares)
    return np.where(drawn, 0.5, shares)


def _choosing(column: Column) -> Option:
    role = "loser" if keyword(column.name) in LOSER_WORDS else "winner"
    return Option("columns", {column.role.replace("check", role): column.name[:40]})


def _verdicts(
    table: Table, arms: Arms, options: ReadOptions, drawn: np.ndarray
) -> Iterator[tuple[Column, np.ndarray]]:
    """What each outcome says, the best first. The others are NaN where they say nothing."""
    if "loser" in table.columns:
        yield table.column("winner"), np.ones(len(drawn))
    elif judges := table.having("winner"):
        # As in MT-Bench, verdicts that differ make a tie.
        one, *rest = (_labelled(table, column, arms, options, drawn) for column in judges)
        yield judges[0], np.where(np.all([one == other for other in rest], axis=0), one, 0.5)
    for column in table.having("probability"):
        if (bad := ~(np.abs((shares := column.numbers()) - 0.5) <= 0.5)).any():
            raise column.fault(bad, "{} is not a probability, from 0 to 1")
        yield column, shares
    is_best = not table.having("winner", "probability")
    for roles in (TALLIES, SCORES):
        if pair := table.having(*roles):
            read = scores_in if is_best and roles == SCORES else Column.numbers
            gaps = read(pair[0]) - read(pair[1])
            # Level scores do not contradict a winner, who may have won on penalties.
            yield pair[0], np.where(is_best | (gaps != 0), (np.sign(gaps) + 1) / 2, np.nan)
            is_best = False
    for column in [] if "loser" in table.columns else table.having("check"):
        if not column.is_numeric and len(column.distinct[1]) < 2 * MAX_ARMS:  # or it is free text
            letters = {"w": "first", "l": "second"} if "w" in map(label, column.distinct[1]) else {}
            shares = _labelled(table, column, arms, options._replace(outcomes=letters), drawn)
            shares = 1 - shares if keyword(column.name) in LOSER_WORDS else shares
            is_score = keyword(column.name) in SCORE_CELL_WORDS
            yield column, np.where(is_score & (shares == 0.5), np.nan, shares)


def _check_coded_verdicts(table: Table, shares: np.ndarray) -> None:
    """Nothing says what a label of 0 or 1 means, but it cannot vary among one side's wins."""
    for column in table.having("check"):
        is_code = np.isin(values := column.numbers(), (-1, 0, 0.5, 1, 2))
        for share in (0, 1) if (is_code | np.isnan(values)).all() else ():
            rows = is_code & (shares == share)
            if (differ := rows & (values != values[np.argmax(rows)])).any():
                cause = "{} disagrees with the scores; name the outcome to use, as in "
                scores = _choosing(table.column("first_score"))
                raise column.fault(differ, cause, _choosing(column), " or ", scores)


def _check_winners(table: Table, arms: Arms, outcomes: dict[str, str]) -> None:
    """Where the winner may be any name, a tie or a header would pass for an arm."""
    column, loser = table.having("winner", "loser")
    is_tie = column.map(lambda name: label(name) in TIE_WORDS)
    is_header = column.map(lambda name: name == loser.name and not name.isdecimal())  # swapped
    if column.name.isdecimal():  # the columns go by position
        uses = np.bincount(np.concatenate([arms.first, arms.second]))
        is_header[0] = uses[arms.first[0]] == uses[arms.second[0]] == 1 < uses.max()
    is_named = column.map(lambda name: outcomes.get(label(name)) == "name")
    for bad, cause in [(is_tie, "does not say who tied"), (is_header, "may be a header")]:
        if (bad := bad & ~is_named).any():
            advice = Option("outcomes", {column.first_of(bad): "skip"}), ", or 'name' for an arm"
            raise column.fault(bad, f"{{}} {cause}; give ", *advice)


def _labelled(
    table: Table, column: Column, arms: Arms, options: ReadOptions, drawn: np.ndarray
) -> np.ndarray:
    """`[N]` 1, ½ or 0 for the first arm, from the winner's name, its side or the score."""
    if column.role == "winner" and (shares := _graded(table, column, options)) is not None:
        return shares
    codes, texts = column.distinct
    meanings = [options.outcomes.get(label(text), "") for text in texts]
    usual = _usual_labels(table, texts, options)
    labelled = [_SHARES.get(m, np.nan) if m else u for m, u in zip(meanings, usual, strict=True)]
    named = [-1 if m in _SHARES else arms.find(t) for m, t in zip(meanings, texts, strict=True)]
    by_name = by_label = np.array(labelled)[codes]
    if max(named) >= 0:
        # A column that names winners has labels for ties alone, apart from those in `outcomes`.
        rest = [s if m or s == 0.5 else np.nan for m, s in zip(meanings, labelled, strict=True)]
        winner, by_name = np.array(named, np.int32)[codes], np.array(rest)[codes]
        by_name[winner == arms.second] = 0.0
        by_name[winner == arms.first] = 1.0
        # A column may mix names with labels, where no label is also a name.
        if not np.any((np.array(named) >= 0) & ~np.isnan(labelled)):
            by_label = np.where(np.isnan(by_label), by_name, by_label)
    by_name[drawn] = by_label[drawn] = 0.5
    best, other = sorted((by_name, by_label), key=lambda shares: np.isnan(shares).sum())
    differ = (best != other) & (arms.first != arms.second) & (not np.isnan(other).any())
    if column.role == "check":
        return np.where(differ, np.nan, best)
    if (unknown := np.isnan(best)).any():
        raise _unknown(table, column, unknown)
    if differ.any():
        cause = "{} may be an arm's name or a label for a side; say which, as in "
        example = Option("outcomes", {column.first_of(differ): "name"})
        raise column.fault(differ, cause, example, ", or 'first', 'second' or 'tie'")
    return best


def _unknown(table: Table, column: Column, unknown: np.ndarray) -> ValueError:
    cell, first = column.first_of(unknown), table.column("first").name[:40]
    if _SCORE_CELL.fullmatch(cell):
        cause = "{} does not say whose score comes first; name that side, as in "
        return column.fault(unknown, cause, Option("columns", {"first": first}))
    values = column.numbers()
    if (np.abs(values - 0.5) <= 0.5).all() and (values % 0.5).any():
        cause = f"{{}} does not say whose chance it is; if that of {first!r}, give "
        return column.fault(unknown, cause, Option("columns", {"probability": column.name[:40]}))
    cause = "{} is neither a known outcome nor one of the row's two arms; say what it means, as in "
    advice = Option("outcomes", {cell: "first"}), ", or 'second', 'tie' or 'skip'"
    return column.fault(unknown, cause, *advice)


def _usual_labels(table: Table, texts: list[str], options: ReadOptions) -> list[float]:
    """The share that each text usually stands for. The arms' columns say which side is which."""
    names = [table.column(role).name for role in ("first", "second")]
    one, other = map(keyword, names)
    sides = own = sides_of(one, other)
    words, is_swapped = dict.fromkeys(_TIES, 0.5), not all(pair in SIDES for pair in own)
    if own and set(own[0]) == {"home", "away"}:
        words |= {own[0][0][0]: 1.0, own[0][1][0]: 0.0, "d": 0.5}  # H, A and D
    elif not is_swapped and not {"first", "second"} & set(options.outcomes.values()):
        sides = [*own, ("left", "right"), ("a", "b"), ("first", "second")]
        words |= _SYMBOLS
    for pair in sides:
        for side, share in zip(pair, (1.0, 0.0), strict=True):
            words |= dict.fromkeys(sided(side, (*ARM_WORDS, "vote", "win", "wins")), share)
    words |= {one: 1.0, other: 0.0}
    # Numbers are never guessed: logs use 0, 1 and 2 in every order, and `keyword` makes -1 into 1.
    words = {word: share for word, share in words.items() if word and not word.isdecimal()}
    # A score reads from left to right, but in chess it always starts with White's.
    in_order = table.header.index(names[0]) < table.header.index(names[1])
    has_side = in_order or ("first" in options.columns and not is_swapped)

    def share_of(text: str) -> float:
        if has_side and own != [("black", "white")] and (score := _SCORE_CELL.fullmatch(text)):
            return (np.sign(float(score[1]) - float(score[2])) + 1) / 2
        return words.get(spelling(text), words.get(keyword(text), np.nan))

    return list(map(share_of, texts))


def scores_in(column: Column) -> np.ndarray:
    for mark in "" if column.is_numeric else ",.":
        codes, texts = column.distinct
        if any(unclear := unclear_marks(texts, mark)):
            advice = "write thousands without it, or decimals with a fourth digit"
            cause = f"the {mark!r} in {{}} may mark thousands or decimals; {advice}"
            raise column.fault(np.array(unclear)[codes], cause)
    if (bad := ~np.isfinite(values := column.numbers())).any():
        if column.role not in SCORES:
            raise column.fault(bad, "{} is not a number")
        skip = Option("outcomes", {column.first_of(bad): "skip"})
        raise column.fault(bad, "{} is not a score; ", skip, " leaves such rows out")
    return values
