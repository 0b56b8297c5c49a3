"""What reading a long log costs, beside pandas on the same file."""

import importlib.util
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jaxduel as jd
from benchmarks.harness import in_fresh_process, print_table

_ROWS = 10**6
_ARMS = 200
_DAY_FIRST = "%d/%m/%Y %H:%M:%S"
_REPEATS = 3
# How a user of pandas, who knows the format, gets each log's dates.
_WITH_DATES: dict[str, Callable[[Any], Any]] = {
    "unix-times.csv": lambda read: pd.to_datetime(read()["tstamp"], unit="s"),
    "iso-times.csv": lambda read: read(parse_dates=["timestamp"]),
    "day-first-times.csv": lambda read: read(parse_dates=["timestamp"], date_format=_DAY_FIRST),
    "dated-scores.csv": lambda read: read(parse_dates=["date"]),
}


def _logs() -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(0)
    first, second = rng.choice([f"model-{arm}" for arm in range(_ARMS)], (2, _ROWS))
    winner = rng.choice(["model_a", "model_b", "tie"], _ROWS)
    votes = pd.DataFrame({"model_a": first, "model_b": second, "winner": winner})
    unix = np.sort(rng.uniform(1.6e9, 1.7e9, _ROWS)).round(3)
    times = pd.to_datetime(unix.round(), unit="s")
    goals = rng.poisson(1.4, (2, _ROWS))
    matches = {"date": times.normalize(), "home_team": first, "away_team": second}
    return {
        "votes.csv": votes,
        "winners-by-name.csv": votes.assign(winner=np.where(winner == "model_a", first, second)),
        "unix-times.csv": votes.assign(tstamp=unix),
        "iso-times.csv": votes.assign(timestamp=times),
        "day-first-times.csv": votes.assign(timestamp=times.strftime(_DAY_FIRST)),
        "dated-scores.csv": pd.DataFrame(matches).assign(home_score=goals[0], away_score=goals[1]),
        "weights-and-ids.csv": votes.assign(id=np.arange(_ROWS), weight=rng.random(_ROWS).round(6)),
        "votes.csv.gz": votes,
        "votes.jsonl": votes,
    }


def _save(log: pd.DataFrame, path: Path) -> Callable[[], Any]:
    """Returns how pandas reads it."""
    if ".csv" in path.suffixes:
        log.to_csv(path, index=False)
        return partial(pd.read_csv, path)
    log.to_json(path, orient="records", lines=True)
    return partial(pd.read_json, path, lines=True)


def _cpu_seconds(function: Callable[[], Any]) -> float:
    began = time.process_time()
    function()
    return time.process_time() - began


def _ratios(read: Callable[[], Any], others: list[Callable[[], Any]]) -> list[float]:
    """The time of `read`, and that over each other's."""
    # They take turns, so that a slow spell of the machine spares none.
    times = [[_cpu_seconds(call) for call in (read, *others)] for _ in range(_REPEATS)]
    ours, *theirs = map(statistics.median, zip(*times, strict=True))
    return [ours, *(ours / each for each in theirs)]


def _measure() -> list[list[str]]:
    """pandas holds text in Arrow if pyarrow is installed, and then reads it much faster."""
    storages = ["python", *["pyarrow"] * bool(importlib.util.find_spec("pyarrow"))]
    rows = []
    with tempfile.TemporaryDirectory(dir=".") as folder:
        for name, log in _logs().items():
            long, short = Path(folder, name), Path(folder, f"short-{name}")
            _save(log[: _ROWS // 10], short)
            assert len(jd.data.read(short).score) == _ROWS // 10
            others = [partial(jd.data.read, short), plain := _save(log, long)]
            others += [partial(_WITH_DATES[name], plain)] if name in _WITH_DATES else []
            for storage in storages:
                with pd.option_context("mode.string_storage", storage):
                    seconds, *ratios = _ratios(partial(jd.data.read, long), others)
                cells = [f"{ratio:.1f}×" for ratio in ratios] + [""] * (3 - len(ratios))
                rows.append([name, storage, f"{seconds:.2f} s", *cells])
    return rows


def run() -> None:
    header = ["Log", "Text held by", "jd.data.read", "Over a tenth of the rows"]
    header += ["Over pandas' reader", "Over that with dates parsed"]
    title = f"Reading {_ROWS:,} comparisons of {_ARMS} arms, in CPU time"
    print_table(title, header, in_fresh_process(_measure))
