"""What the commands print and write: tables in text and JSON, and figures. It imports no JAX."""

import json
import sys
import tempfile
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from jaxduel.cli.console import tell
from jaxduel.core.messages import first_few
from jaxduel.results import display
from jaxduel.results.results import Results

_UNSEEN = {
    "half": "each of them is a coin flip",
    "bradley_terry": "each takes its probability from the Bradley-Terry fit",
    "error": "any would be refused",
}
_MOST_NAMED = 12


def present(
    files: Mapping[Results, list[Path]],
    *,
    in_json: bool,
    is_sweep: bool,
    with_identification: bool = True,
) -> int:
    """Prints the results of each horizon, writes their files, and returns the exit status.

    With `is_sweep`, the JSON counts the missing runs, and stdout never names the files written.
    """
    tables = [] if in_json else [_as_text(results, with_identification) for results in files]
    # Only the printed table gives this warning, which the JSON and the figure would repeat.
    warnings.filterwarnings("ignore", "identification is undefined", RuntimeWarning)
    try:
        print(_as_json(files, is_sweep) if in_json else "\n".join(tables), flush=True)
    finally:  # write the files even if stdout has been closed
        tell_lost_runs(files)
        notes = sys.stderr if in_json or is_sweep else sys.stdout
        for results, paths in files.items():
            if paths:
                _write_files(results, paths, is_sweep)
                print(f"Wrote {', '.join(map(str, paths))}", file=notes)
    return 1 if any(len(results.failures) for results in files) else 0


def tell_lost_runs(everything: Collection[Results], prefix: str = "") -> None:
    """Names on stderr the runs that failed or are missing."""
    for results in everything:
        where = prefix + f"at horizon {_horizon(results):,}, " * (len(everything) > 1)
        for failure in display.describe_failures(results.failures):
            tell("failed", where + failure)
        if missing := display.describe_missing(results._failure_codes):
            tell("partial", where + missing)


def _as_text(results: Results, with_identification: bool) -> str:
    """How any data became an environment, and then the tables."""
    table = display.summary_text(results.summary())
    parts = [*map(_origin_text, _origins(results))]
    parts += [f"Regret after {_horizon(results):,} rounds", table]
    if with_identification:
        heading = "Share of runs that end on a true winner, and comparisons until it stays at 95%"
        parts += [heading, display.identification_text(results.identification())]
    return "\n\n".join(parts) + "\n"


def _as_json(everything: Collection[Results], with_missing: bool) -> str:
    """Strict JSON, with null for NaN. With several horizons, each row has its own."""
    horizons = list(map(_horizon, everything))

    def rows(table_of: Callable[[Results], Any]) -> list[dict[str, Any]]:
        return [
            row | ({"horizon": _horizon(results)} if len(horizons) > 1 else {})
            for results in everything
            for row in table_of(results).reset_index().to_dict("records")
        ]

    found: dict[str, Any] = {
        "horizon": horizons if len(horizons) > 1 else horizons[0],
        "seed": next(iter(everything))._manifest.get("seed"),
    }
    if with_missing:
        found["missing"] = rows(lambda results: display.count_missing(results._failure_codes))
    found["results"] = rows(Results.summary)
    found["identification"] = rows(Results.identification)
    origins = {each["env"]: each for results in everything for each in _origins(results)}
    found["data"] = list(origins.values())
    return json.dumps(json.loads(json.dumps(found), parse_constant=lambda _: None), indent=2)


def _horizon(results: Results) -> int:
    return int(results.regret["round"][-1])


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


def _write_files(results: Results, paths: Sequence[Path], with_missing: bool) -> None:
    """Writes into each path what its name asks for."""
    check_writable(paths)
    for path in paths:
        if path.suffix == ".json":
            path.write_text(_as_json([results], with_missing) + "\n")
        elif path.suffix == ".csv":
            results.to_csv(path)
    drawings: dict[str, Callable[[], object]] = {
        "regret": results.plot,
        "identification": partial(results.plot_identification, logx=True),
    }
    for name, draw in drawings.items():
        if figures := [path for path in paths if path.stem == name]:
            save_drawing(draw, figures)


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
