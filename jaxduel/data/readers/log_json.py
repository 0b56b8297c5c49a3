"""JSON and JSON Lines, as the table of a log or the rows of a matrix."""

import contextlib
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from jaxduel.core.checks import MAX_ARMS
from jaxduel.core.matrices import check_square
from jaxduel.data.readers.log_columns import Named, arm_roles, is_log
from jaxduel.data.readers.log_table import Table, frame_table, make_table, roles_in
from jaxduel.data.readers.names import refuse_many_arms
from jaxduel.data.readers.text import place, quoted

_START = re.compile(r'\s*(?:\[\s*[\[{\]]|\{\s*["}])')
_SPACE = re.compile(r"\s*")
_COMMA = re.compile(r"\s*,?\s*")
_LIST_OF_ITEMS = re.compile(r"\[\s*(?=[\[{])")
_SAMPLE_RECORDS = 5 * MAX_ARMS
_SAMPLE_CHARACTERS = 2**24
_NESTING_CHARACTERS = 2**18
_MOST_GAPS = 10**6  # beyond as many as there are values


def looks_like_json(text: str) -> bool:
    return bool(_START.match(text))


def check_nesting(start: str) -> None:
    """Raises `RecursionError` from a file's start alone, where parsing all of it would."""
    if looks_like_json(start):
        _first_items(start[:_NESTING_CHARACTERS], 0)


def read_json(source: str, text: str, named: Named) -> Table | pd.DataFrame | list[Any]:
    """A table of records, or else a frame or a list of rows, which may be a matrix."""
    _check_start(source, text, named)
    values, starts = _values(source, text)
    if len(values) != 1:
        return _records(source, values, named, lambda i: f"line {_line(text, starts[i])}")
    content = values[0]
    if isinstance(content, dict):
        if {"models", "X", "Y"} <= set(content):
            return _arena_tallies(source, content)
        if (frame := _frame(source, content)) is not None:
            # In a matrix of nested objects, nothing says whether the outer key is the winner.
            return frame if "data" in content else frame_table(source, frame, named)
        lists = [value for value in content.values() if _is_list_of(value, dict)]
        if len(lists) == 1 and not is_log(list(content), named):
            content = lists[0]
    if _is_list_of(content, list):
        return content
    records = content if isinstance(content, list) else [content]
    return _records(source, records, named, lambda i: f"record {i + 1}")


def _check_start(source: str, text: str, named: Named) -> None:
    """Refuses too many arms from the first items, before the whole text is parsed."""
    text = text[:_SAMPLE_CHARACTERS]
    if opening := _LIST_OF_ITEMS.match(text.lstrip()):
        items = _first_items(text.lstrip(), opening.end())
        if items and isinstance(items[0], list) and len(items[0]) > MAX_ARMS:
            check_square((len(items[0]),) * 2, source)
    elif not (items := _first_items(text, 0)) and (opening := _LIST_OF_ITEMS.search(text)):
        items = _first_items(text, opening.end())  # in an object that is longer than the sample
    records = [item for item in items if isinstance(item, dict)]
    if records and is_log(header := list(records[0]), named):
        roles = roles_in(source, header, named)
        keys = [header[roles[role][0]] for role in arm_roles(roles)]
        refuse_many_arms(source, (str(record.get(key)) for record in records for key in keys))


def _first_items(text: str, end: int) -> list[Any]:
    """The first JSON values from position `end` on. Of a matrix, one row is enough."""
    items: list[Any] = []
    decode = json.JSONDecoder().raw_decode
    with contextlib.suppress(ValueError):  # `_values` explains any fault
        while len(items) < _SAMPLE_RECORDS and not _is_list_of(items, list):
            item, end = decode(text, _COMMA.match(text, end).end())  # type: ignore[union-attr]
            items.append(item)
    return items


def _values(source: str, text: str) -> tuple[list[Any], list[int]]:
    """One value for JSON, or one for each line of JSON Lines, and where each starts."""
    values, starts = [], []
    decode, end = json.JSONDecoder().raw_decode, 0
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


def _records(
    source: str, records: Sequence[Any], named: Named, row_name: Callable[[int], str]
) -> Table:
    if not records:
        raise ValueError(f"{source} has no comparisons")
    keys: dict[str, Any] = {}
    for i, record in enumerate(records):
        if not isinstance(record, dict):
            raise ValueError(f"{source}, {row_name(i)}: each comparison must be a JSON object")
        keys.update(record)
    header = list(keys)

    def cells_at(at: int) -> pd.Series:
        cells = [record.get(header[at]) for record in records]
        if {list, dict} & set(map(type, cells)):
            i = next(i for i, cell in enumerate(cells) if isinstance(cell, list | dict))
            cause = f"{quoted(header[at])} must be text or a number"
            raise ValueError(f"{source}, {row_name(i)}: {cause}")
        # Beside a gap, long whole numbers would be rounded to floats.
        return pd.Series(cells, dtype=object if None in cells else None)

    return make_table(source, header, roles_in(source, header, named), cells_at, row_name)


def _frame(source: str, content: dict[str, Any]) -> pd.DataFrame | None:
    """An object with a list or an object for each column, as pandas writes by default."""
    columns = list(content.values())
    if len(columns) < 2 or {type(column) for column in columns} not in ({list}, {dict}):
        return None
    if any(_is_list_of(column, dict) for column in columns):
        return None
    try:
        if {"columns", "data"} <= set(content):
            _check_gaps(content["data"], len(content["columns"]))
            return pd.DataFrame(content["data"], content.get("index"), content["columns"])
        if isinstance(columns[0], dict):
            _check_gaps(columns, len(set().union(*columns)))
        return pd.DataFrame(content)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{source} does not hold a table: {error}") from None


def _check_gaps(parts: list[Any], length: int) -> None:
    """pandas fills every gap, so a small file of ragged rows or columns could fill the memory."""
    sizes = list(map(len, parts))
    if len(sizes) * max([length, *sizes]) > 2 * sum(sizes) + _MOST_GAPS:
        raise ValueError("most of its cells are missing; write a record for each comparison")


def _arena_tallies(source: str, content: dict[str, Any]) -> pd.DataFrame:
    try:
        names = dict(enumerate(content["models"]))
        rows = [
            (names[first], names[second], wins, losses, sum(ties))
            for (first, second), (wins, losses, *ties) in zip(
                content["X"], content["Y"], strict=True
            )
        ]
    except (ValueError, TypeError, KeyError):
        raise ValueError(
            f"{source}: each item of X must be two places in models, and each of Y that pair's "
            "wins, losses and ties"
        ) from None
    return pd.DataFrame(rows, columns=["first", "second", "wins", "losses", "ties"])
