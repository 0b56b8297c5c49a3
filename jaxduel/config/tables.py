"""Checked reading of TOML tables, with messages that say where the mistake is."""

import contextlib
from collections.abc import Collection, Iterator
from typing import Any

from jaxduel.core.messages import check_choice

Table = dict[str, Any]

_NOUNS = {str: "text in quotes", dict: "a table", list: "a list", bool: "true or false"}


@contextlib.contextmanager
def inside(place: object) -> Iterator[None]:
    """Puts `place` before the message of a mistake."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise ValueError(f"{place}: {error}") from error


def check_keys(table: Table, known: Collection[str]) -> None:
    for key in table:
        check_choice("the key", key, known)


def get(table: Table, key: str, kind: type, default: Any = ...) -> Any:
    """The value of a key, which must be there unless it has a default."""
    if key not in table:
        if default is ...:
            raise ValueError(f"{key} is missing")
        return default
    if not isinstance(table[key], kind):
        raise ValueError(f"{key} must be {_NOUNS[kind]}, got {table[key]!r}")
    return table[key]


def get_list(table: Table, key: str, kind: type, default: Any = ...) -> list[Any]:
    """A list that is not empty. One item may stand for a list of it."""
    if key not in table:
        return get(table, key, list, default)
    items = table[key] if isinstance(table[key], list) else [table[key]]
    if not items:
        raise ValueError(f"{key} is an empty list")
    return [get({f"each of {key}": item}, f"each of {key}", kind) for item in items]


def whole(value: Any) -> Any:
    """Makes ints of whole numbers, also in a list, since TOML reads 1e6 as a float."""
    if isinstance(value, list):
        return list(map(whole, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
