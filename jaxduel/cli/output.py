"""What the commands print and write: tables in text and JSON, and figures. It imports no JAX."""

import json
import math
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from jaxduel.core.messages import first_few
from jaxduel.results import display
from jaxduel.results.display import count_missing
from jaxduel.results.results import Results

_UNSEEN = {
    "half": "each of them is a coin flip",
    "bradley_terry": "each takes its probability from the Bradley-Terry fit",
    "error": "any would be refused",
}
_MOST_NAMED = 12


def as_text(results: Results, *, with_identification: bool) -> str:
    """How any data became an environment, and then the tables."""
    table = display.summary_text(results.summary())
    parts = [*map(_origin_text, _origins(results))]
    parts += [f"Regret after {horizon_of(results):,} rounds", table]
    if with_identification:
        heading = "Share of runs that end on a true winner, and comparisons until it stays at 95%"
        parts += [heading, display.identification_text(results.identification())]
    return "\n\n".join(parts) + "\n"


def as_json(everything: Sequence[Results], *, with_missing: bool) -> str:
    """Strict JSON, with null for NaN. With several horizons, each row has its own."""
    horizons = list(map(horizon_of, everything))

    def rows(frames: Sequence[pd.DataFrame]) -> list[dict[str, Any]]:
        return [
            {key: _finite(value) for key, value in row.items()}
            | ({"horizon": horizon} if len(horizons) > 1 else {})
            for frame, horizon in zip(frames, horizons, strict=True)
            for row in frame.reset_index().to_dict("records")
        ]

    found: dict[str, Any] = {
        "horizon": horizons if len(horizons) > 1 else horizons[0],
        "seed": everything[0]._manifest.get("seed"),
    }
    if with_missing:
        found["missing"] = rows([count_missing(each._failure_codes) for each in everything])
    found["results"] = rows([results.summary() for results in everything])
    with warnings.catch_warnings():
        _ignore_undefined_identification()
        found["identification"] = rows([results.identification() for results in everything])
    origins = {each["env"]: each for results in everything for each in _origins(results)}
    return json.dumps(found | {"data": list(origins.values())}, indent=2, allow_nan=False)


def _ignore_undefined_identification() -> None:
    """Silences a warning that the printed table has already given."""
    warnings.filterwarnings("ignore", "identification is undefined", RuntimeWarning)


def horizon_of(results: Results) -> int:
    return int(results.regret["round"][-1])


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _origins(results: Results) -> Iterator[dict[str, Any]]:
    """How `to_env` made each environment that came from it."""
    for entry in results._manifest["envs"]:
        origin = entry["options"].get("origin")
        if isinstance(origin, dict) and origin.pop("class", None) == "Origin":
            yield {"env": entry["label"], **origin}


def _origin_text(origin: dict[str, Any]) -> str:
    names, periods = origin["names"], origin["periods"]
    arms = f"{len(names):,}"
    if origin["n_left_out"]:
        kept = first_few(list(map(repr, names)), _MOST_NAMED)
        arms += f" of {len(names) + origin['n_left_out']:,}: {kept}"
    rates = "empirical" if origin["rates"] == "empirical" else "the Bradley-Terry fit"
    ridge = f" (ridge {origin['ridge']:g})" if origin["ridge"] else ""
    n_pairs = len(names) * (len(names) - 1) // 2 * max(1, len(periods))
    unseen = f"{origin['n_unseen']:,} of {n_pairs:,}" + " over all periods" * bool(periods)
    rule = f"; {_UNSEEN[origin['unseen']]}" if origin["n_unseen"] else ""
    lines = [
        origin["env"],
        f"Arms: {arms}",
        *([f"Periods: {len(periods):,}: {first_few(periods, _MOST_NAMED)}"] if periods else []),
        f"Rates: {rates}{ridge}",
        f"Pairs that never met: {unseen}{rule} (rule: {origin['unseen']})",
    ]
    return "\n  ".join(lines)


def check_writable(paths: Iterable[Path], flag: str = "--out") -> None:
    """Makes the folders and tries each file, so that a bad path is refused before a long run."""
    for path in paths:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") if path.exists() else tempfile.TemporaryFile(dir=path.parent):
                pass
        except OSError as error:
            is_file = isinstance(error, FileExistsError)
            cause = f"{error.filename} is not a folder" if is_file else error.strerror
            raise ValueError(f"cannot write {path}: {cause}; choose another {flag}") from error


def figure_paths(folder: Path, suffixes: Sequence[str], *, with_identification: bool) -> list[Path]:
    names = ["regret", *(["identification"] if with_identification else [])]
    return [folder / f"{name}.{suffix}" for name in names for suffix in suffixes]


def write_figure(results: Results, paths: Sequence[Path]) -> None:
    """Saves under each of `figure_paths` the figure that its name asks for."""
    drawings: dict[str, Callable[[], object]]
    drawings = {
        "regret": results.plot,
        "identification": partial(results.plot_identification, logx=True),
    }
    with warnings.catch_warnings():
        _ignore_undefined_identification()
        for name in dict.fromkeys(path.stem for path in paths):
            save_drawing(drawings[name], [path for path in paths if path.stem == name])


def save_drawing(draw: Callable[[], object], paths: Iterable[Path]) -> None:
    """Draws a figure and saves it under each path."""
    import matplotlib.pyplot as plt  # slow to import, and a table does not need it

    from jaxduel.plots import style

    plt.switch_backend("agg")  # a command opens no window, and needs no display
    draw()
    figure = plt.gcf()
    for path in paths:
        style.save(figure, path)
    plt.close(figure)
