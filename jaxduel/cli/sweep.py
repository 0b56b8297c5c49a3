"""`jaxduel sweep`: runs a TOML file into a folder, or carries on where it stopped."""

import argparse
import contextlib
import re
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxduel.cli import report

if TYPE_CHECKING:
    from jaxduel.config.sweep_file import Sweep
    from jaxduel.results.results import Results

_DESCRIPTION = """\
Runs the sweep in a TOML file, and keeps runs in a folder as they finish.
The same command resumes, and more seeds or policies compute only what is new."""
_EPILOG = """\
A sweep file:
  horizon = 1500
  n_seeds = 1000
  [[envs]]
  name = "linear"
  [[policies]]
  name = "maxinp"
  grid = { eta = [1, 2, 4], model.ridge = [0.1, 1] }"""


def add_parser(commands: Any) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(
        "sweep",
        help="run a TOML file of settings, safe on disk",
        description=_DESCRIPTION,
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("file", metavar="FILE.toml", type=Path, help="the sweep")
    add("--out", metavar="DIR", type=Path, required=True, help="the folder that keeps it")
    add("--dask", metavar="ADDRESS|local", help="join a Dask scheduler, or start a local cluster")
    add("--shard", metavar="I/N", type=_shard, help="do part I of N, counted from 0 or from 1")
    add("--json", action="store_true", help="print JSON in place of the table")
    return parser


def execute(args: argparse.Namespace) -> int:
    # Whatever a user's own policy prints must stay out of the JSON.
    with contextlib.redirect_stdout(sys.stderr):
        by_folder = _simulate(args)
    # Shards end in any order, so the files of a sharded sweep are left to `report --out`.
    return report.present(by_folder, as_json=args.json, write_files=args.shard is None)


def _simulate(args: argparse.Namespace) -> dict[Path, "Results"]:
    import jaxduel as jd
    from jaxduel.cli import cluster, compile_cache
    from jaxduel.config.sweep_file import read_sweep

    compile_cache.keep_compiled_programs()
    sweep = read_sweep(args.file)
    is_list = isinstance(sweep.horizon, list)
    if any((folder != args.out) != is_list for folder in report.stored_folders(args.out)):
        raise ValueError(
            f"{args.out} holds a different experiment: its horizon was "
            f"{'one number' if is_list else 'a list'}. It is untouched; choose another --out"
        )
    if isinstance(sweep.horizon, list):
        horizons = {args.out / report.HORIZON_FOLDER.format(each): each for each in sweep.horizon}
        _check_one_experiment(sweep, args.out, horizons)
    else:
        horizons = {args.out: sweep.horizon}
    # `present` reports failed runs itself, below the table.
    warnings.filterwarnings("ignore", ".*failed runs are NaN", RuntimeWarning)
    with cluster.dask_client(args.dask) as client:
        options = {**sweep.options, "executor": client, "shard": args.shard}
        return {
            folder: jd.simulate(sweep.envs, sweep.policies, horizon=horizon, out=folder, **options)
            for folder, horizon in horizons.items()
        }


def _check_one_experiment(sweep: "Sweep", top: Path, asked: dict[Path, int]) -> None:
    """The file must suit every horizon, stored or asked for, before any of them runs."""
    from jaxduel.simulation import checked_plan
    from jaxduel.store import manifest

    found = {folder: manifest.read(folder) for folder in report.stored_folders(top)}
    stored = {folder: each["horizon"] for folder, each in found.items() if each}
    for folder, horizon in (stored | asked).items():
        try:
            checked_plan(sweep.envs, sweep.policies, folder, horizon, **sweep.options)
        except ValueError as error:
            where = "horizon" if folder in asked else "the stored horizon"
            raise ValueError(f"at {where} {horizon:,}, {error}") from error


def _shard(text: str) -> tuple[int, int]:
    parts = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not parts or int(parts[2]) < max(1, int(parts[1])):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 0 to N, such as 3/10")
    return int(parts[1]), int(parts[2])
