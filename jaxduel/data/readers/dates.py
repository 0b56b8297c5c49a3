"""The dates of a log. A column is read in one format, and only if no other gives other dates."""

import contextlib
import csv
import io
import itertools
import re
from datetime import datetime

import numpy as np
import pandas as pd

from jaxduel.core.messages import Option, OptionError
from jaxduel.data.readers.log_table import Column, Table, as_texts

_DAYS = [
    *(
        separator.join(order)
        for separator in "/.-"
        for order in (
            *(("%d", "%m", "%Y"), ("%m", "%d", "%Y")),
            *(("%d", "%m", "%y"), ("%m", "%d", "%y"), ("%y", "%m", "%d")),
        )
    ),
    *(
        day.replace("%b", month)
        for month in ("%b", "%B")
        for day in ("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%b %d %Y")
    ),
]
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
# Unix time from 1973 to 2286 has these sizes, so its unit is never in doubt.
_UNIX_UNITS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_UNIX_SECONDS = (1e8, 1e10)
_SPREADSHEET_1970 = 25569
_LAST_SECOND = 253_402_300_799  # of the year 9999
_DOUBTFUL_YEARS = np.datetime64("2050")  # strptime takes 65 for 2065, and 69 for 1969
_LONGEST_DATE = 100
_HINT = "give a format, as in ", Option("date_format", "%d/%m/%Y"), ", or 'unix' or 'spreadsheet'"


def check_date_format(date_format: object) -> None:
    if date_format not in (None, "unix", "spreadsheet") and not (
        isinstance(date_format, str) and "%" in date_format
    ):
        raise OptionError(Option("date_format", date_format), " is unknown; ", *_HINT)


def read_dates(table: Table, date_format: str | None) -> np.ndarray:
    """`datetime64[us]`. Times with a zone are in UTC."""
    column = table.column("date")
    if column.cells.dtype.kind == "M":
        dates = _parse(column.cells, None)
    elif date_format in ("unix", "spreadsheet"):
        days = _numbers(column.cells) - _SPREADSHEET_1970
        dates = _from_unix(_numbers(column.cells) if date_format == "unix" else days * 86400)
    elif date_format is None and (unix := _as_unix(column.cells)) is not None:
        dates = unix
    else:
        dates = _from_text(table, column, date_format)
    if (bad := np.isnat(dates)).any():
        if date_format:
            raise table.fault(column, bad, f"{{}} does not fit {date_format!r}")
        raise table.fault(column, bad, "{} is not a known date; ", *_HINT)
    return dates


def _numbers(cells: pd.Series) -> np.ndarray:
    if cells.dtype.kind not in "iuf":
        cells = pd.to_numeric(cells.astype(str).str.replace(",", "."), errors="coerce")
    return cells.to_numpy(float, na_value=np.nan)


def _as_unix(cells: pd.Series) -> np.ndarray | None:
    start, end = _UNIX_SECONDS
    for per_second in _UNIX_UNITS.values():
        if start <= _numbers(cells.iloc[:1])[0] / per_second < end:
            seconds = _numbers(cells) / per_second
            return _from_unix(np.where((seconds >= start) & (seconds < end), seconds, np.nan))
    return None


def _from_unix(seconds: np.ndarray) -> np.ndarray:
    seconds = np.where(np.abs(seconds) <= _LAST_SECOND, seconds, np.nan)
    return np.round(seconds * 1e6).astype("datetime64[us]")


def _from_text(table: Table, column: Column, date_format: str | None) -> np.ndarray:
    if ":" in str(column.cells.iloc[0]):  # times seldom repeat
        codes, texts = np.arange(len(column.cells)), as_texts(column.cells)
    else:
        codes, texts = column.distinct()
    formats = [date_format] if date_format else _formats_of(texts[0][:_LONGEST_DATE])
    try:
        readings = _readings(texts, formats)
    except (ValueError, re.error) as error:
        raise OptionError(Option("date_format", date_format), f" is not valid: {error}") from None
    best, *others = sorted(readings, key=lambda form: np.isnat(readings[form]).sum())
    for other in others:
        differ = readings[other] != readings[best]
        if differ.any() and not np.isnat(readings[other]).any():
            advice = Option("date_format", best), " or ", Option("date_format", other)
            raise table.fault(column, differ[codes], "{} is ambiguous; give ", *advice)
    if date_format is None and "%y" in best and (late := readings[best] >= _DOUBTFUL_YEARS).any():
        cause = "{} does not say its century; write years with four digits"
        raise table.fault(column, late[codes], cause)
    return readings[best][codes]


def _readings(texts: list[str], formats: list[str]) -> dict[str, np.ndarray]:
    """The dates under each format. Days and times repeat, so parsing them apart is faster."""
    _, space, time = formats[0].partition(" ")
    if time and space + time in _TIMES and (parts := _days_and_times(texts, "%p" in time)):
        (day_codes, days), (time_codes, times) = parts
        clock = (_parse(times, time.replace(" ", "")) - np.datetime64("1900-01-01"))[time_codes]
        return {form: _parse(days, form.split()[0])[day_codes] + clock for form in formats}
    return {form: _parse(np.array(texts, object), form) for form in formats}


def _days_and_times(texts: list[str], has_am_pm: bool) -> list[tuple[np.ndarray, np.ndarray]]:
    """Codes and distinct values of the days and of the times; empty unless every text has both."""
    lines = "\n".join(texts)
    if has_am_pm:
        lines = re.sub(r"[^\S\n](?=[AaPp])", "", lines)
    try:
        words = pd.read_csv(  # it makes no string for a word that it has seen
            io.BytesIO(lines.encode()),
            sep=" ",
            header=None,
            dtype="category",
            na_filter=False,
            quoting=csv.QUOTE_NONE,
            skip_blank_lines=False,
            low_memory=False,
        )
    except ValueError:
        return []
    if words.shape != (len(texts), 2):
        return []
    return [
        (part.codes, np.asarray(part.categories, object))
        for part in (words[0].array, words[1].array)
    ]


def _formats_of(text: str) -> list[str]:
    formats = []
    for day, time in itertools.product(_DAYS, _TIMES):
        with contextlib.suppress(ValueError):
            datetime.strptime(text, day + time)
            formats.append(day + time)
    return formats or ["ISO8601" if len(text) >= len("2024-01") else "%Y-%m-%d"]  # 1200 is no year


def _parse(cells: np.ndarray | pd.Series, date_format: str | None) -> np.ndarray:
    if isinstance(cells, np.ndarray):  # for these two words pandas would look at the clock
        cells = np.where((cells == "now") | (cells == "today"), "", cells)
    dates = pd.to_datetime(cells, format=date_format, errors="coerce", utc=True, cache=False)
    return pd.DatetimeIndex(dates).tz_localize(None).as_unit("us").to_numpy()
