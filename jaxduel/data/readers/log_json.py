"""JSON and JSON Lines, as the table of a log or the rows of a matrix."""

import contextlib
import json
import re
from collections.abc import Callable
from typing import Any

import pandas as pd

from jaxduel.core.checks import MAX_ARMS
from jaxduel.core.matrices import check_square
from jaxduel.data.readers.cells import place
from jaxduel.data.readers.files import suffix
from jaxduel.data.readers.log_columns import Named, arm_roles, find_roles, is_log
from jaxduel.data.readers.log_table import Table, make_table
from jaxduel.data.readers.names import refuse_many_arms

_START = re.compile(r'\s*(?:\[\s*[\[{\]]|\{\s*["}])')
_FIRST_ROW = re.compile(r"\s*\[\s*\[([^\]\"]*)")
_SPACE = re.compile(r"\s*")
_SAMPLE_CHARACTERS = 2**22


def is_json(source: str, text: str) -> bool:
    return suffix(source) in (".json", ".jsonl") or bool(_START.match(text))


def parse_json(source: str, text: str, named: Named) -> Table | pd.DataFrame | list[Any]:
    """A table of records, or else a frame or a list of rows, which may be a matrix."""
    _check_start(source, text[:_SAMPLE_CHARACTERS], named)
    values, starts = _values(source, text)
    if len(values) != 1:
        return _records(source, values, named, lambda i: f"line {_line(text, starts[i])}")
    content = values[0]
    if isinstance(content, dict):
        if {"models", "X", "Y"} <= set(content):
            return _arena_tallies(source, content)
        lists = [value for value in content.values() if _is_list_of(value, dict)]
        if not lists and set(map(type, content.values())) in ({list}, {dict}):
            return _columns(source, content, named)
        if len(lists) == 1 and not is_log(list(content), named):
            content = lists[0]
    if _is_list_of(content, list):
        return content
    records = content if isinstance(content, list) else [content]
    return _records(source, records, named, lambda i: f"record {i + 1}")


def _check_start(source: str, start: str, named: Named) -> None:
    """Refuses too many arms from the first row or records, before the whole text is parsed."""
    if (row := _FIRST_ROW.match(start)) and (n_arms := row[1].count(",") + 1) > MAX_ARMS:
        check_square((n_arms, n_arms), source)
    objects: list[dict[str, Any]] = []
    with contextlib.suppress(ValueError):  # the start ends anywhere
        _values(source, start, object_hook=objects.append)
    if header := next((list(each) for each in objects[:100] if is_log(list(each), named)), None):
        roles = find_roles(source, header, named)
        keys = [header[roles[role][0]] for role in arm_roles(roles)]
        refuse_many_arms(source, (str(each.get(key)) for each in objects for key in keys))


def _values(source: str, text: str, **hooks: Any) -> tuple[list[Any], list[int]]:
    """One value for JSON, or one for each line of JSON Lines, and where each starts."""
    values, starts = [], []
    decode, end = json.JSONDecoder(**hooks).raw_decode, 0
    try:
        while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            value, end = decode(text, start)
            values.append(value)
            starts.append(start)
    except json.JSONDecodeError as error:
        where = place(source, error.lineno, error.colno)
        raise ValueError(f"{where}: this is not valid JSON ({error.msg})") from None
    except ValueError:
        raise ValueError(f"{source} holds a number with too many digits") from None
    return values, starts


def _line(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], kind)


def _series(cells: list[Any]) -> pd.Series:
    """Beside a gap, long whole numbers would be rounded to floats."""
    types = set(map(type, cells))
    is_numeric = types == {int} or types - {int, type(None)} == {float}
    return pd.Series(cells, dtype=None if is_numeric else object)


def _records(source: str, records: list[Any], named: Named, name: Callable[[int], str]) -> Table:
    if not records:
        raise ValueError(f"{source} has no comparisons")
    keys: dict[str, Any] = {}
    for i, record in enumerate(records):
        if not isinstance(record, dict):
            raise ValueError(f"{source}, {name(i)}: each comparison must be a JSON object")
        keys.update(record)
    header = list(keys)
    return make_table(
        source, header, named, lambda at: _series([r.get(header[at]) for r in records]), name
    )


def _columns(source: str, content: dict[str, Any], named: Named) -> Table | pd.DataFrame:
    """An object of columns, or of `columns` and `data`, as pandas' `to_json` writes them."""
    if not {"columns", "data"} <= set(content):
        # Nothing says whether a matrix's outer key is the winner, so this can only be a log.
        columns = [c if isinstance(c, dict) else dict(enumerate(c)) for c in content.values()]
        keys = list(dict.fromkeys(key for column in columns for key in column))
        return make_table(
            source,
            list(content),
            named,
            lambda at: _series(list(map(columns[at].get, keys))),
            lambda i: f"row {keys[i]!r:.40}",
        )
    try:
        if set(map(len, content["data"])) - {len(content["columns"])}:  # pandas would fill the gaps
            raise ValueError("each row of its data must have a cell for each column")
        return pd.DataFrame(content["data"], content.get("index"), content["columns"], object)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{source} does not hold a table: {error}") from None


def _arena_tallies(source: str, content: dict[str, Any]) -> pd.DataFrame:
    try:
        names, pairs = (
            dict(enumerate(content["models"])),
            zip(content["X"], content["Y"], strict=True),
        )
        rows = [(names[a], names[b], won, lost, sum(ties)) for (a, b), (won, lost, *ties) in pairs]
    except (ValueError, TypeError, KeyError):
        raise ValueError(
            f"{source}: each item of X must be two places in models, and each of Y that pair's "
            "wins, losses and ties"
        ) from None
    return pd.DataFrame(rows, columns=["first", "second", "wins", "losses", "ties"])
