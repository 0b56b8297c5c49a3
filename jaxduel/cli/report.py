"""`jaxduel report`: the table of a stored sweep, finished or not. It imports no JAX."""

import argparse
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxduel.cli.console import tell

if TYPE_CHECKING:
    from jaxduel.results.results import Results

HORIZON_FOLDER = "horizon-{}"

# More curves than these cannot be read in one figure; `Results.plot_parameter` suits a large grid.
_MOST_ENVS_DRAWN, _MOST_POLICIES_DRAWN = 12, 50


def add_parser(commands: Any) -> argparse.ArgumentParser:
    summary = "print the tables of a stored sweep, and say what it lacks"
    parser: argparse.ArgumentParser = commands.add_parser(
        "report", help=summary, description=summary.capitalize() + "."
    )
    add = parser.add_argument
    add("folder", metavar="DIR", type=Path, help="the --out of `jaxduel sweep` or `jaxduel run`")
    add("--out", metavar="DIR", type=Path, help="also write the files of `jaxduel sweep` there")
    add("--json", action="store_true", help="print JSON in place of the table")
    return parser


def execute(args: argparse.Namespace) -> int:
    from jaxduel.results.results import load

    # `present` reports missing runs itself, below the table.
    warnings.filterwarnings("ignore", ".* runs are missing", RuntimeWarning)
    by_folder = {
        (args.out or args.folder) / folder.relative_to(args.folder): load(folder)
        for folder in stored_folders(args.folder) or [args.folder]
    }
    return present(by_folder, as_json=args.json, write_files=args.out is not None)


def stored_folders(top: Path) -> list[Path]:
    """The folders that hold a sweep: `top`, and its folders by horizon, shortest first."""
    from jaxduel.store.manifest import NAME

    inner = sorted(top.glob(HORIZON_FOLDER.format("*")), key=lambda path: (len(path.name), path))
    return [folder for folder in (top, *inner) if (folder / NAME).exists()]


def present(by_folder: Mapping[Path, "Results"], *, as_json: bool, write_files: bool) -> int:
    """Prints results, and may write each one's files into its folder. Returns the exit status."""
    from jaxduel.cli import output
    from jaxduel.results.display import describe_failures, describe_missing

    everything = list(by_folder.values())
    try:
        if as_json:
            print(output.as_json(everything, with_missing=True), flush=True)
        else:
            for results in everything:
                print(output.as_text(results, with_identification=True), flush=True)
    finally:  # write the files even if stdout has been closed
        for folder, results in by_folder.items():
            where = f"at horizon {output.horizon_of(results):,}, " * (len(everything) > 1)
            for failure in describe_failures(results.failures):
                tell("failed", where + failure)
            if missing := describe_missing(results._failure_codes):
                tell("partial", where + missing)
            if write_files:
                written = ", ".join(map(str, _write_files(results, folder)))
                print(f"Wrote {written}", file=sys.stderr)
    return 1 if any(len(results.failures) for results in everything) else 0


def _write_files(results: "Results", folder: Path) -> list[Path]:
    from jaxduel.cli import output

    tables, sizes = [folder / "summary.json", folder / "summary.csv"], results.regret.sizes
    is_drawn = sizes["env"] <= _MOST_ENVS_DRAWN and sizes["policy"] <= _MOST_POLICIES_DRAWN
    figures = output.figure_paths(folder, ["png", "pdf"] * is_drawn, with_identification=True)
    output.check_writable(tables + figures)
    tables[0].write_text(output.as_json([results], with_missing=True) + "\n")
    results.to_csv(tables[1])
    if figures:
        output.write_figure(results, figures)
    return tables + figures
