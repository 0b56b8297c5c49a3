"""The dates of a log. A column is read in one format, and only if no other gives other dates."""

import contextlib
import csv
import dataclasses
import io
import itertools
import re
import warnings
from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pandas as pd

from jaxduel.core.messages import Option, OptionError, OptionWarning
from jaxduel.data.readers.cells import ReadOptions, as_texts, number
from jaxduel.data.readers.log_columns import MAYBE_DATES, ignoring, keyword
from jaxduel.data.readers.log_table import Column, Table

_ORDERS = ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d")
_NAMED = ("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%b %d %Y", "%a %b %d %Y")
_DAYS = [order.replace("/", mark) for mark in "/.-" for order in _ORDERS]
_DAYS += [day.replace("%b", month) for month in ("%b", "%B") for day in _NAMED]
_TIMES = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")
_FORMATS = [*_DAYS, *map(" ".join, itertools.product(_DAYS, _TIMES))]
_CLOCKS = (*_TIMES, "%I:%M%p", "%I %p", "%I%p")  # in a column of their own
_DIGIT_CLOCK = re.compile(r"([01]?\d|2[0-3])\.?([0-5]\d)([0-5]\d)?")
_DIGITS = {8: ["%Y%m%d"], 10: ["%Y%m%d%H", "%y%m%d%H%M"], 12: ["%Y%m%d%H%M"], 14: ["%Y%m%d%H%M%S"]}
_SPREADSHEET_1970 = 25569
_SERIALS = 32874, 54789  # a spreadsheet's days from 1990 to 2050, which no other count of days fits
_LAST_SECOND = 253_402_300_799  # of the year 9999
_MIDNIGHT = np.datetime64("1900-01-01")  # of a time that is parsed with no day
_FIRST_UNIX = np.datetime64("1973-03")  # smaller numbers are seldom times
_DOUBTFUL_YEARS = np.datetime64("2050")  # strptime takes 65 for 2065, and 69 for 1969
_HINT = "give a format, as in ", Option("date_format", "%d/%m/%Y"), ", or 'unix' or 'spreadsheet'"

Dates = np.ndarray | None  # datetime64[us]; times with a zone are in UTC


def check_date_format(date_format: object) -> None:
    if date_format not in (None, "unix", "spreadsheet") and "%" not in str(date_format):
        raise OptionError(Option("date_format", date_format), " is unknown; ", *_HINT)


def read_dates(table: Table, options: ReadOptions) -> tuple[Dates, Dates, ValueError | None]:
    """The dates; or, if they are ambiguous but their order is not, one reading; and any fault.

    Counts need no dates, so a fault is an error at once only if the user asked for them.
    """
    if "date" not in table.columns:
        if options.date_format:
            advice = " to read; name the column, as in ", Option("columns", {"date": ...})
            given = Option("date_format", options.date_format)
            raise OptionError(f"{table.source} has no dates for ", given, *advice)
        return None, None, _split_dates(table, options)
    column, dates, doubtful = table.column("date"), None, None
    is_named = options.date_format or "date" in options.columns
    if keyword(column.name) in MAYBE_DATES and not is_named:
        start = dataclasses.replace(column, cells=column.cells.iloc[:100])
        if all(np.isnat(each).all() for each in _parsed(start, _formats_of(start)).values()):
            return None, None, _split_dates(table, options)
    try:
        readings, fault = _readings(table, options.date_format)
        dates = None if fault else readings[0]
        first, *others = (_with_times(days, table, "time" in options.columns) for days in readings)
        if not fault:
            return first, None, None
        order = np.argsort(first, kind="stable")
        if all(np.array_equal(order, np.argsort(other, kind="stable")) for other in others):
            doubtful = first
    except OptionError as error:
        fault = OptionError(*error.args)  # without the traceback, which holds the table
        steps = column.numbers() if column.is_numeric and dates is None else np.array([np.nan])
        if (np.diff(steps) >= 0).all() and steps[-1] < 1e6:  # years or rounds, already in order
            doubtful = steps
    lost = "dates" if dates is None else "times"
    if options.columns.get(lost[:-1]) is not None or (options.date_format and dates is None):
        raise fault
    warnings.warn(OptionWarning(fault, f". The log is read without its {lost}"), stacklevel=2)
    return dates, doubtful, fault


def _split_dates(table: Table, options: ReadOptions) -> ValueError | None:
    if "date" in options.columns or not {"year", "month"} <= set(map(keyword, table.header)):
        return None
    return OptionError(f"{table.source} has its years and months apart; join them in one column")


def _readings(table: Table, given: str | None) -> tuple[list[np.ndarray], ValueError | None]:
    """Each different reading of the whole column, and the error that there are several."""
    column = table.column("date")
    readings = _parsed(column, [given] if given else _formats_of(column))
    best, *others = sorted(readings, key=lambda form: np.isnat(readings[form]).sum())
    bad = np.isnat(dates := readings[best])
    if (bad := bad | (dates < _FIRST_UNIX) & (best == "unix" and not given)).any():
        if given:
            raise column.fault(bad, f"{{}} does not fit {given!r}")
        advice = _HINT if bad[0] else ("every row needs one, written like the first",)
        raise column.fault(bad, "{} is not a known date; ", *advice)
    if not given and "%y" in best and (late := dates >= _DOUBTFUL_YEARS).any():
        raise column.fault(late, "{} does not say its century; write years with four digits")
    others = [o for o in others if not np.isnat(readings[o]).any() and (readings[o] != dates).any()]
    is_football_data = {"fthg", "ftr", "hg"} & set(map(keyword, table.header))
    if not others or (is_football_data and best.startswith("%d")):  # which puts the day first
        return [dates], None
    choice = Option("date_format", best), " or ", Option("date_format", others[0])
    fault = column.fault(readings[others[0]] != dates, "{} is ambiguous; give ", *choice)
    return [readings[form] for form in (best, *others)], fault


def _formats_of(column: Column) -> list[str]:
    """The formats that the first cell fits."""
    text = as_texts(column.cells.iloc[:1])[0][:100]
    is_serial = re.fullmatch(r"\d{5}([.,]\d*)?", text) and re.search("(?i)date|stamp", column.name)
    if is_serial and pd.Series(column.numbers()).dropna().between(*_SERIALS).all():
        return ["spreadsheet"]
    if not re.fullmatch(r"\d{8,}([.,]\d*)?", text):
        iso = "ISO8601" if len(text) >= len("2024-01") else "%Y-%m-%d"  # 1200 is no year
        return _fitting(text, _FORMATS) or [iso]
    # Read as Unix milliseconds, a calendar's digits would fall before 1980.
    value = float(text.replace(",", "."))
    is_unix = 1e8 <= value < 1e10 or any(3.2e8 <= value / unit < 1e10 for unit in (1e3, 1e6, 1e9))
    calendar = _fitting(text, _DIGITS.get(len(text), [])) if not 1e9 < value < 1.9e9 else []
    return calendar + ["unix"] * is_unix or ["%Y%m%d"]


def _fitting(text: str, formats: Sequence[str]) -> list[str]:
    fitting = []
    for form in formats:
        with contextlib.suppress(ValueError):
            datetime.strptime(text, form)
            fitting.append(form)
    return fitting


def _parsed(column: Column, formats: list[str]) -> dict[str, np.ndarray]:
    """The dates under each format, with NaT for the cells that do not fit it."""
    if column.cells.dtype.kind == "M":
        return {"ISO8601": _parse(column.cells, None)}
    readings = {f: _from_number(column, f) for f in formats if f in ("unix", "spreadsheet")}
    if not (formats := [form for form in formats if form not in readings]):
        return readings
    if formats == ["ISO8601"] and getattr(column.cells.dtype, "storage", "") == "pyarrow":
        for zone in ("", ", tz=UTC"):  # Arrow is several times faster, where every cell is plain
            with contextlib.suppress(ValueError):
                dates = column.cells.astype(f"timestamp[us{zone}][pyarrow]")
                return {"ISO8601": np.array(dates.array.__arrow_array__())}
    if ":" not in str(column.cells.iloc[0]):
        codes, texts = column.distinct
        return {form: _parse(texts, form)[codes] for form in formats} | readings
    _, _, clock = formats[0].partition(" ")
    if clock in _TIMES and (parts := _days_and_times(column.cells, "%p" in clock)):
        days, times = parts
        since = (_parse(times.categories, clock.replace(" ", "")) - _MIDNIGHT)[times.codes]
        return {f: _parse(days.categories, f.split()[0])[days.codes] + since for f in formats}
    return {form: _parse(as_texts(column.cells), form) for form in formats}


def _days_and_times(cells: pd.Series, has_am_pm: bool) -> list[pd.Categorical]:
    """Days and times repeat, so parsing them apart is faster. Empty unless every cell has both."""
    settings = {"na_filter": False, "quoting": csv.QUOTE_NONE, "low_memory": False}
    with contextlib.suppress(ValueError, TypeError):
        lines = "\n".join(np.asarray(cells, object).tolist())
        content = (re.sub(r"[^\S\n](?=[AaPp])", "", lines) if has_am_pm else lines).encode()
        words = pd.read_csv(io.BytesIO(content), sep=" ", header=None, dtype="category", **settings)
        if words.shape == (len(cells), 2):
            return [words[0].array, words[1].array]
    return []


def _from_number(column: Column, form: str) -> np.ndarray:
    seconds = column.numbers()
    if form == "spreadsheet":
        seconds = (seconds - _SPREADSHEET_1970) * 86400
    else:  # from 1973 on, the size of Unix time tells its unit
        largest = np.abs(np.nan_to_num(seconds)).max()
        seconds = seconds / 1000 ** int((largest >= np.array([1e11, 1e14, 1e17])).sum())
    seconds = np.where(np.abs(seconds) <= _LAST_SECOND, seconds, np.nan)
    return np.round(seconds * 1e6).astype("datetime64[us]")


def _with_times(days: np.ndarray, table: Table, is_named: bool) -> np.ndarray:
    """Days alone take the time of day from a column that has it."""
    if "time" not in table.columns or (days != days.astype("datetime64[D]")).any():
        return days
    column = table.column("time")
    example = next(filter(None, as_texts(column.cells.iloc[:1000])), "")[:100]
    if len(example) >= len("2024-01-31") and not _fitting(example, _TIMES):
        stamps, *_ = _parsed(column, _formats_of(column)).values()
        if not np.isnat(stamps).all():  # this is the whole date again, or some other moment
            return stamps if (stamps.astype("datetime64[D]") == days).all() else days
    codes, texts = column.distinct
    if not example or number(example) is not None:
        minutes = "00" if keyword(column.name) == "hour" else ""
        if not example or not all(_DIGIT_CLOCK.fullmatch(t + minutes) for t in texts if t):
            return days  # how long the duel took
        if not (is_named or minutes or any(re.match(r"0\d", text) for text in texts)):
            cause = "{} may be a time of day or a duration; give "
            as_time = Option("columns", {"time": column.name[:40]})
            raise column.fault(column.map(bool), cause, as_time, " or ", ignoring("time"))
        texts = [_DIGIT_CLOCK.sub(lambda m: ":".join(m.groups("00")), t + minutes) for t in texts]
    times = _parse(texts, _CLOCKS[0])
    for clock in _CLOCKS[1:]:
        times[np.isnat(times)] = _parse(np.array(texts, object)[np.isnat(times)], clock)
    times = (times - _MIDNIGHT)[codes]
    # A day on which no row has a time goes as written.
    if (bad := (unknown := np.isnat(times)) & np.isin(days, days[column.map(bool)])).any():
        advice = ignoring("time"), " takes each day's rows as written"
        raise column.fault(bad, "{} is not a time of day; ", *advice)
    return np.where(unknown, days, days + times)


def _parse(cells: Sequence[str] | np.ndarray | pd.Series, form: str | None) -> np.ndarray:
    if not isinstance(cells, pd.Series):  # for these two words pandas would look at the clock
        cells = np.array(cells, object)
        cells[(cells == "now") | (cells == "today")] = ""
    try:
        dates = pd.to_datetime(cells, format=form, errors="coerce", utc=True, cache=False)
    except (ValueError, re.error) as error:
        raise OptionError(Option("date_format", form), f" is not valid: {error}") from None
    return pd.DatetimeIndex(dates).tz_localize(None).as_unit("us").to_numpy(copy=True)
