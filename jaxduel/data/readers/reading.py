"""Chooses the reader for a file, a DataFrame or an array."""

import contextlib
import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from jaxduel.core.checks import check_choice, check_flag
from jaxduel.data.comparisons import ComparisonData
from jaxduel.data.datasets import MatrixData, QueryData
from jaxduel.data.readers import ballots
from jaxduel.data.readers.dates import check_date_format
from jaxduel.data.readers.letor import looks_like_letor, read_letor
from jaxduel.data.readers.log import LogOptions, read_log
from jaxduel.data.readers.log_columns import NotALogError, check_named
from jaxduel.data.readers.log_csv import csv_table, find_header
from jaxduel.data.readers.log_json import looks_like_json, read_json
from jaxduel.data.readers.log_outcomes import checked_outcomes
from jaxduel.data.readers.log_table import Table, frame_table
from jaxduel.data.readers.matrix_array import (
    is_npy,
    is_square,
    load_array,
    names_same_arms,
    read_array,
)
from jaxduel.data.readers.matrix_file import read_matrix
from jaxduel.data.text import read_text, split_lines

_FORMATS = ("matrix", "counts", "log", "preflib", "letor")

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
) -> Data:
    """Reads a matrix, a log of comparisons, PrefLib ballots or a LETOR file.

    Args:
        path: A file of at most 512 MiB, a DataFrame, or a square array.
        format: "matrix" (probabilities), "counts" (a matrix of wins), "log", "preflib" or
            "letor". By default the content decides.
        encoding: The file's text encoding.
        ties: "half" counts a tie as half a win for each arm; "drop" leaves ties out.
        unranked: Alternatives that a ballot omits tie for "last", or it may "ignore" them.
        columns: A log's columns by role, where their names are not recognised: "first" and
            "second", with "winner", or "first_score" and "second_score", or "wins", "losses" and
            "ties" (one column or a list); or "winner" and "loser" alone; and "count" and "date".
            None says that a role has no column.
        outcomes: What a log's labels mean: each is "first", "second", "tie", "name" (the
            winner's own) or "skip" (leave the row out), as in `{"1": "first", "0": "second"}`.
        date_format: A `strptime` format such as "%d/%m/%Y", "unix" for seconds since 1970, or
            "spreadsheet" for serial days. Without it, a log whose dates are ambiguous is read
            with a warning, and has no dates.
        match_case: Whether a log's names that differ only in letter case are different arms.

    Returns:
        Data whose `kind` is "matrix", "counts", "log", "ballots" or "queries", and whose
        `to_env()` is an environment.

    Raises:
        ValueError: The data cannot be read; the message says where and why.
    """
    if format is not None:
        check_choice("format", format, _FORMATS)
    check_choice("ties", ties, ("half", "drop"))
    check_choice("unranked", unranked, ("last", "ignore"))
    check_flag("match_case", match_case)
    check_named(columns or {})
    check_date_format(date_format)
    options = LogOptions(columns or {}, checked_outcomes(outcomes or {}), date_format, match_case)
    if isinstance(path, str | os.PathLike):
        data = _read_file(os.fspath(path), format, encoding, unranked, options)
    elif isinstance(path, list | tuple) or hasattr(path, "shape"):
        source = "the DataFrame" if isinstance(path, pd.DataFrame) else "the array"
        data = _read_values(source, path, format, options)
    else:
        raise ValueError(f"path must be a path, a DataFrame or an array, got {type(path).__name__}")
    return _counted(data, ties) if isinstance(data, ComparisonData) else data


def _read_file(
    source: str, format: str | None, encoding: str, unranked: str, options: LogOptions
) -> Data:
    suffix = os.path.splitext(source)[1].lower()
    if suffix == ".npy" and is_npy(source):
        return _read_values(source, load_array(source), format, options)
    text = read_text(source, encoding)
    is_preflib = suffix in ballots.SUFFIXES or ballots.looks_like_preflib(text)
    if format == "preflib" or (format is None and is_preflib):
        return ballots.read_ballots(source, text, unranked)
    if format != "letor" and (suffix in (".json", ".jsonl") or looks_like_json(text)):
        return _read_values(source, read_json(source, text, options.columns), format, options)
    if format in (None, "log"):
        try:
            header = find_header(source, text, options.columns)
        except NotALogError:
            if format or options.columns:
                raise
        else:
            matrix = None if format or options.columns else _as_matrix(source, text, header.names)
            return matrix or read_log(csv_table(source, text, header, options.date_format), options)
    if format == "letor" or (format is None and looks_like_letor(text)):
        return read_letor(source, split_lines(source, text), encoding)
    return read_matrix(source, text, format)


def _as_matrix(source: str, text: str, header: list[str]) -> Data | None:
    """`winner,A,B,C` names a log's columns, but may as well head a matrix."""
    with contextlib.suppress(ValueError):
        data = read_matrix(source, text, None)
        if data.kind == "matrix" or set(data.names) == set(header[1:]):
            return data
    return None


def _read_values(source: str, values: Any, format: str | None, options: LogOptions) -> Data:
    if format in ("preflib", "letor"):
        raise ValueError(f"format={format!r} needs a text file, which {source} is not")
    if isinstance(values, pd.DataFrame) and format in (None, "log"):
        try:
            if format or options.columns or not names_same_arms(values):
                values = frame_table(source, values, options.columns)
        except NotALogError:
            if format or options.columns or not is_square(values):
                raise
    if isinstance(values, Table):
        if format not in (None, "log"):
            raise ValueError(f"{source} holds a log's records, so format={format!r} does not fit")
        return read_log(values, options)
    if format == "log":
        raise ValueError(f"{source} has no named columns, so format='log' does not fit")
    return read_array(source, values, format)


def _counted(data: ComparisonData, ties: str) -> ComparisonData:
    """Without the rows that count for nothing. Every arm stays."""
    keep = (data.count > 0) & ((data.score != 0.5) | (ties == "half"))
    if not keep.any():
        but = " but ties, which ties='drop' leaves out" if data.count.any() else ""
        raise ValueError(f"{data.source} has no comparisons{but}")
    if keep.all():
        return data
    fields = {name: getattr(data, name) for name in ("first", "second", "score", "count", "dates")}
    return dataclasses.replace(
        data, **{name: rows[keep] for name, rows in fields.items() if rows is not None}
    )
