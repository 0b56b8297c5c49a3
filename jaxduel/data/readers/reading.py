"""Chooses the reader for a file, a DataFrame or an array."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from jaxduel.core.checks import check_flag
from jaxduel.core.messages import Option, OptionError, check_choice
from jaxduel.data.datasets import ComparisonData, MatrixData, QueryData
from jaxduel.data.readers.ballots import is_preflib, read_ballots
from jaxduel.data.readers.dates import check_date_format
from jaxduel.data.readers.letor import looks_like_letor, read_letor
from jaxduel.data.readers.log import checked_outcomes, read_log
from jaxduel.data.readers.log_columns import NotALogError, check_named
from jaxduel.data.readers.log_csv import Header, csv_table, find_header
from jaxduel.data.readers.log_json import check_nesting, looks_like_json, read_json
from jaxduel.data.readers.log_table import Table, frame_table
from jaxduel.data.readers.matrix_file import read_matrix
from jaxduel.data.readers.matrix_values import (
    is_npy,
    is_square,
    load_array,
    names_same_arms,
    read_array,
)
from jaxduel.data.readers.text import ReadOptions, check_short, read_text

Data = MatrixData | ComparisonData | QueryData


def read(
    path: str | os.PathLike[str] | Any,
    *,
    format: str | None = None,
    encoding: str = "utf-8-sig",
    ties: str = "half",
    unranked: str = "last",
    columns: Mapping[str, str | Sequence[str] | None] | None = None,
    outcomes: Mapping[Any, str] | None = None,
    date_format: str | None = None,
    match_case: bool = False,
) -> MatrixData | ComparisonData | QueryData:
    """Reads a matrix, a log of comparisons, PrefLib ballots or a LETOR file.

    The manual's page "Your own data" describes each format.

    Args:
        path: The path of a file, or a DataFrame, a square array or a list of rows.
        format: `"matrix"` (probabilities), `"counts"` (a matrix of wins), `"log"`, `"preflib"`
            or `"letor"`. By default the content decides.
        encoding: The file's text encoding, such as `"cp1252"` or `"utf-16"`. The default is
            UTF-8, with or without a byte-order mark.
        ties: `"half"` counts a tie as half a win for each arm, and `"drop"` leaves ties out.
        unranked: With `"last"`, the alternatives that a ballot omits lose to those that it ranks,
            and tie with each other. With `"ignore"`, the ballot says nothing about them.
        columns: A log's column for each role, where its name is not recognised. The arms are
            `"first"` and `"second"`. The outcome is `"winner"`; or `"first_score"` and
            `"second_score"`; or the tallies `"wins"`, `"losses"` and `"ties"`, of which the last
            may be a list of columns. `"winner"` and `"loser"` alone give both the arms and the
            outcome. `"count"` and `"date"` are optional. Roles that you leave out are still
            recognised, and `None` says that a role has no column.
        outcomes: What each of a log's labels means, as in `{1: "first", 0: "second"}`. A meaning
            is `"first"`, `"second"`, `"tie"`, `"skip"` to leave the row out (which also suits a
            score such as `NA`), or `"name"` if the label is the winner's own name.
        date_format: How a log writes its dates: a `strptime` format such as `"%d/%m/%Y"`,
            `"unix"` for seconds since 1970, or `"spreadsheet"` for serial days. By default it is
            the only format that fits the whole column.
        match_case: Whether a log's names that differ only in letter case are different arms.

    Returns:
        `MatrixData` for probabilities, `QueryData` for a LETOR file, and otherwise
            `ComparisonData`. Each has `inspect()` and `to_env()`.

    Raises:
        ValueError: The data cannot be read. The message says where and why. Lines, rows and
            columns of a file count from 1, a DataFrame's rows go by its index, and arms count
            from 0.
    """
    check_short("an option", format, encoding, ties, unranked, date_format)
    if format is not None:
        check_choice("format", format, (*_TABLE_FORMATS, *TEXT_FORMATS))
    check_choice("ties", ties, ("half", "drop"))
    check_choice("unranked", unranked, ("last", "ignore"))
    check_flag("match_case", match_case)
    check_named(columns or {})
    check_date_format(date_format)
    meanings = checked_outcomes(outcomes or {})
    options = ReadOptions(
        format, encoding, unranked, columns or {}, meanings, date_format, match_case, ties
    )
    if isinstance(path, str | os.PathLike):
        try:
            data = _read_file(os.fspath(path), options)
        except RecursionError:
            raise ValueError(f"{path} is nested too deeply to be a log or a matrix") from None
    elif isinstance(path, list | tuple) or hasattr(path, "shape"):
        source = "the DataFrame" if isinstance(path, pd.DataFrame) else "the array"
        data = _read_values(source, path, options)
    else:
        raise ValueError(f"path must be a path, a DataFrame or an array, got {type(path).__name__}")
    return _counted(data, ties) if isinstance(data, ComparisonData) else data


def _is_letor(source: str, text: str, options: ReadOptions) -> bool:
    """A log's times of day look like LETOR's `index:value`, so a log's header rules LETOR out."""
    if _is_json(source, text) or not looks_like_letor(text):
        return False
    return _log_header(source, text, options) is None


# The formats that have a syntax of their own. Each has a function that recognises a file, and one
# that reads it; both take (source, text, options). A file that none recognises is read as a table.
TEXT_FORMATS: dict[str, tuple[Callable[..., bool], Callable[..., Data]]] = {
    "preflib": (is_preflib, read_ballots),
    "letor": (_is_letor, read_letor),
}
_TABLE_FORMATS = ("matrix", "counts", "log")


def _read_file(source: str, options: ReadOptions) -> Data:
    if os.path.splitext(source)[1].lower() == ".npy" and is_npy(source):
        return _read_values(source, load_array(source), options)
    text = read_text(source, options.encoding, check_nesting)
    for name, (recognises, reader) in TEXT_FORMATS.items():
        if options.format == name or (not options.format and recognises(source, text, options)):
            return reader(source, text, options)
    if _is_json(source, text):
        return _read_values(source, read_json(source, text, options.columns), options)
    header = _log_header(source, text, options)
    if header is None:
        return read_matrix(source, text, options.format)
    matrix = None if options.format or options.columns else _as_matrix(source, text, header.names)
    return matrix or read_log(csv_table(source, text, header, options.date_format), options)


def _is_json(source: str, text: str) -> bool:
    return os.path.splitext(source)[1].lower() in (".json", ".jsonl") or looks_like_json(text)


def _log_header(source: str, text: str, options: ReadOptions) -> Header | None:
    """None if the text is no log. That is an error where the options say that it is one."""
    try:
        if options.format in (None, "log"):
            return find_header(source, text, options.columns)
    except NotALogError:
        if options.format or options.columns:
            raise
    return None


def _as_matrix(source: str, text: str, header: list[str]) -> Data | None:
    """`winner,A,B,C` names a log's columns, but may as well head a matrix."""
    with contextlib.suppress(ValueError):
        data = read_matrix(source, text, None)
        if data.kind == "matrix" or set(data.names) == set(header[1:]):
            return data
    return None


def _read_values(source: str, values: Any, options: ReadOptions) -> Data:
    """Reads what is already parsed: a log's `Table`, a DataFrame, an array or a list of rows."""
    format, given = options.format, Option("format", options.format)
    if format in TEXT_FORMATS:
        raise OptionError(given, f" needs a text file, which {source} is not")
    if isinstance(values, pd.DataFrame) and format in (None, "log"):
        try:
            if format or options.columns or not names_same_arms(values):
                values = frame_table(source, values, options.columns)
        except NotALogError:
            if format or options.columns or not is_square(values):
                raise
    if isinstance(values, Table):
        if format not in (None, "log"):
            raise OptionError(f"{source} holds a log's records, so ", given, " does not fit")
        return read_log(values, options)
    if format == "log":
        raise OptionError(f"{source} has no named columns, so ", given, " does not fit")
    return read_array(source, values, format)


def _counted(data: ComparisonData, ties: str) -> ComparisonData:
    """Drops rows with a count of 0, and ties if they are not wanted. Every arm stays."""
    keep = (data.count > 0) & ((data.score != 0.5) | (ties == "half"))
    if not keep.any():
        but = " but ties, which ", Option("ties", "drop"), " leaves out"
        raise OptionError(f"{data.source} has no comparisons", *(but if data.count.any() else ()))
    if keep.all():
        return data
    fields = {name: getattr(data, name) for name in ("first", "second", "score", "count", "dates")}
    return dataclasses.replace(
        data, **{name: rows[keep] for name, rows in fields.items() if rows is not None}
    )
