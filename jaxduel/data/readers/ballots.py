"""PrefLib's ranked ballots, as the number of voters on each side of each pair."""

import dataclasses
import itertools
import re
from typing import Any

import numpy as np

from jaxduel.core.checks import MAX_ARMS
from jaxduel.core.messages import printable
from jaxduel.data.datasets import ComparisonData
from jaxduel.data.rankings import Rankings
from jaxduel.data.readers.cells import (
    MAX_CELL,
    MAX_COUNT,
    Line,
    ReadOptions,
    lines_of,
    place,
    quoted,
    tidy,
)
from jaxduel.data.readers.files import suffix
from jaxduel.data.readers.matrix_values import from_win_table

_SUFFIXES = (".soc", ".soi", ".toc", ".toi")
_OTHER_SUFFIXES = (".wmd", ".cat", ".pwg", ".tog", ".mjg", ".wmg")  # graphs and categories
MAX_PAIRS = 500_000_000  # the pairs that each line ranks, summed over the lines

# With `*+` and `++`, a long run of spaces is passed over only once.
_HEADING = re.compile(r"#\s*([a-z]++(?: ++[a-z]++)*+(?: ++\d{1,9})?)\s*:(.*)", re.IGNORECASE)
_ITEM = r"(?:\d{1,9}|\{\s*(?:\d{1,9}(?:\s*,\s*\d{1,9})*\s*)?\})"
_BALLOT = re.compile(rf"\d{{1,15}}\s*:\s*+(?:{_ITEM}(?:\s*,\s*{_ITEM})*)?[\s,]*", re.ASCII)
_OLD_NAME = re.compile(r"(\d{1,9})\s*,(.*)")
_OLD_TOTALS = re.compile(r"\d+\s*,\s*(\d{1,15})\s*,\s*\d+")


def is_preflib(source: str, text: str) -> bool:
    is_graph = re.search(r"(?im)^#\s*number edges\s*:", text[:10_000])
    if is_graph or suffix(source) in _SUFFIXES + _OTHER_SUFFIXES:
        return True
    # A matrix made from ballots may have kept their header, so the first line must fit too.
    has_header = re.search(r"(?im)^#\s*number alternatives\s*:", text[:10_000])
    return bool(has_header) and all(
        ":" in line.text for line in itertools.islice(lines_of(text), 1)
    )


def read_ballots(source: str, text: str, options: ReadOptions) -> ComparisonData:
    stated = re.search(r"(?im)^#\s*data type *: *(\w+)", text[:10_000])
    kind = f".{stated[1].lower()}" if stated else suffix(source)
    if kind in _OTHER_SUFFIXES or (stated and kind not in _SUFFIXES):
        cause = "which is not read; only rankings are: soc, soi, toc and toi"
        raise ValueError(f"{source} holds PrefLib's {quoted(kind[1:])} data, {cause}")
    lines = [Line(i, line.strip()) for i, line in enumerate(text.split("\n"), 1) if line.strip()]
    ballots = [line for line in lines if not line.text.startswith("#")]
    if ballots and ballots[0].text.isdecimal():
        headings, ballots = _from_old_format(source, ballots)
    else:
        matches = (_HEADING.fullmatch(tidy(line.text)) for line in lines if line.text[0] == "#")
        headings = {match[1].upper(): match[2].strip() for match in matches if match}
    instance = _parse(source, headings, ballots)
    places = {key: arm for arm, key in enumerate(sorted(instance.alternatives_name))}
    ranked = {key for order in instance.orders for tied in order for key in tied}
    if unknown := ranked - set(places):
        line = next(b for b in ballots if unknown & set(_alternatives(b)))
        key = min(unknown & set(_alternatives(line)))
        raise ValueError(f"{place(source, line.number)}: the header has no alternative {key}")
    rankings = _rankings(instance, places, options)
    names = [instance.alternatives_name[key] for key in places]
    data = from_win_table("ballots", source, names, *rankings.votes(), instance.num_voters)
    return dataclasses.replace(data, _rankings=rankings)


def _alternatives(ballot: Line) -> list[int]:
    return [int(key) for key in re.findall(r"\d+", ballot.text)[1:]]


def _from_old_format(source: str, lines: list[Line]) -> tuple[dict[str, str], list[Line]]:
    """Converts to the new format, since preflibtools cuts old names at a comma and loses `{3}`."""
    n_arms = int(lines[0].text[:18])
    _check_size(source, n_arms)
    if len(lines) < n_arms + 2:
        raise ValueError(f"{source} ends before its {n_arms} names and its line of totals do")
    headings = {}
    for line in lines[1 : n_arms + 1]:
        if not (match := _OLD_NAME.fullmatch(line.text)):
            raise _not_a(source, line, "number and a name, such as '1,Ada'")
        headings[f"ALTERNATIVE NAME {match[1]}"] = match[2].strip()
    if not (totals := _OLD_TOTALS.fullmatch(lines[n_arms + 1].text)):
        raise _not_a(source, lines[n_arms + 1], "line of totals, such as '30,30,12'")
    headings |= {"NUMBER ALTERNATIVES": str(n_arms), "NUMBER VOTERS": totals[1]}
    ballots = [Line(i, (text + ",").replace(",", ":", 1)) for i, text in lines[n_arms + 2 :]]
    return headings, ballots


def _parse(source: str, headings: dict[str, str], ballots: list[Line]) -> Any:
    """preflibtools passes over what it does not understand, so the lines are checked first."""
    from preflibtools.instances import OrdinalInstance

    names = {key: name for key, name in headings.items() if key.startswith("ALTERNATIVE NAME ")}
    if not names:
        raise ValueError(f"{source} has no line such as '# ALTERNATIVE NAME 1: Ada'")
    _check_size(source, len(names))
    if len(longest := max(names.values(), key=len)) > MAX_CELL:
        raise ValueError(f"{source}: the name {quoted(longest)} has over {MAX_CELL:,} characters")
    n_pairs = sum(line.text.count(",") * (line.text.count(",") + 1) // 2 for line in ballots)
    if n_pairs > MAX_PAIRS:
        raise ValueError(f"{source} ranks {n_pairs:,} pairs, past the limit of {MAX_PAIRS:,}")
    if not ballots:
        raise ValueError(f"{source} has no ballots")
    for line in ballots:
        if not _BALLOT.fullmatch(line.text):
            raise _not_a(source, line, "ballot, such as '12: 3,{1,2}'")
    instance = OrdinalInstance()
    header = [f"# {key}: {tidy(name) or key.split()[-1]}" for key, name in names.items()]
    # Without autocorrect, an order that is on two lines keeps only the second's voters.
    instance.parse(header + [line.text for line in ballots], autocorrect=True)
    if instance.num_voters > MAX_COUNT:
        raise ValueError(f"{source} has more voters than the limit of {MAX_COUNT:,}")
    for what, found in [("alternatives", len(names)), ("voters", instance.num_voters)]:
        stated = headings.get(f"NUMBER {what.upper()}") or str(found)
        if stated != str(found):
            stated = printable(stated[:40])
            raise ValueError(f"{source} has {found} {what}, but its header says {stated}")
    return instance


def _check_size(source: str, n_arms: int) -> None:
    if not 2 <= n_arms <= MAX_ARMS:
        raise ValueError(f"{source} has {n_arms:,} alternatives; the limits are 2 and {MAX_ARMS:,}")


def _not_a(source: str, line: Line, expected: str) -> ValueError:
    return ValueError(f"{place(source, line.number)}: {quoted(line.text)} is not a {expected}")


def _rankings(instance: Any, places: dict[int, int], options: ReadOptions) -> Rankings:
    # Backwards, so an alternative that is listed twice keeps its higher place.
    ballots = [
        {places[key]: rank for rank, tied in [*enumerate(order)][::-1] for key in tied}
        for order in instance.multiplicity
    ]
    return Rankings(
        n_arms=len(places),
        arms=np.array([arm for ballot in ballots for arm in ballot], np.int32),
        ranks=np.array([rank for ballot in ballots for rank in ballot.values()], np.int32),
        lengths=np.array(list(map(len, ballots))),
        n_voters=np.array(list(instance.multiplicity.values()), np.int64),
        unranked=options.unranked,
        ties=options.ties,
    )
