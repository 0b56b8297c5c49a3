"""`jaxduel sweep`: runs a TOML file into a folder, or carries on where it stopped."""

import argparse
import contextlib
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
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
_REMEDY = "It is untouched; delete {} to start again, or choose another --out"


def add_parser(commands: Any) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(
        "sweep",
        help="run a TOML file of settings, safe on disk",
        description=_DESCRIPTION,
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("file", metavar="FILE.toml", type=Path, help="the sweep, or a study")
    add("--out", metavar="DIR", type=Path, required=True, help="the folder that keeps it")
    add_dask_flag(parser)
    add("--shard", metavar="I/N", type=_shard, help="do part I of N, counted from 0 or from 1")
    add("--json", action="store_true", help="print JSON in place of the table")
    return parser


def add_dask_flag(parser: argparse.ArgumentParser) -> None:
    summary = "join a Dask scheduler, or start a local cluster"
    parser.add_argument("--dask", metavar="ADDRESS|local", help=summary)


def execute(args: argparse.Namespace) -> int:
    from jaxduel.cli import compute
    from jaxduel.config.sweep_file import read_sweep

    compute.keep_compiled_programs()
    # `present` reports failed runs itself, below the table.
    warnings.filterwarnings("ignore", ".*failed runs are NaN", RuntimeWarning)
    # Whatever a user's own policy prints must stay out of the JSON.
    with contextlib.redirect_stdout(sys.stderr):
        sweep = read_sweep(args.file)
        (by_horizon,) = run({args.out: sweep}, args.dask, args.shard)
    by_folder = {_folder(sweep, args.out, each): by_horizon[each] for each in by_horizon}
    # Shards end in any order, so the files of a sharded sweep are left to `report --out`.
    return report.present(by_folder, as_json=args.json, write_files=args.shard is None)


def run(
    sweeps: Mapping[Path, "Sweep"], dask: str | None, shard: tuple[int, int] | None = None
) -> list[dict[int, "Results"]]:
    """Runs each sweep into its folder, and gives its results by horizon. All are checked first."""
    from jaxduel.cli import compute
    from jaxduel.simulation import simulate

    for top, sweep in sweeps.items():
        if any((folder != top) != sweep.lists_horizons for folder in report.stored_folders(top)):
            was = "one number" if sweep.lists_horizons else "a list"
            raise ValueError(
                f"{top} holds a different experiment: its horizon was {was}. {_REMEDY.format(top)}"
            )
        if sweep.lists_horizons or len(sweeps) > 1:  # A single call of `simulate` checks itself.
            _check(sweep, top, is_named=len(sweeps) > 1)

    def play(sweep: "Sweep", top: Path, horizon: int) -> "Results":
        options = {**sweep.options, "horizon": horizon, "out": _folder(sweep, top, horizon)}
        with _explained(top):
            return simulate(sweep.envs, sweep.policies, executor=client, shard=shard, **options)

    with compute.dask_client(dask) as client:
        return [
            {horizon: play(sweep.at(horizon), top, horizon) for horizon in sweep.horizons}
            for top, sweep in sweeps.items()
        ]


def _folder(sweep: "Sweep", top: Path, horizon: int) -> Path:
    return top / report.HORIZON_FOLDER.format(horizon) if sweep.lists_horizons else top


def _check(sweep: "Sweep", top: Path, *, is_named: bool) -> None:
    """The file must suit every horizon, stored or asked for, since they are one experiment."""
    from jaxduel.simulation import checked_plan
    from jaxduel.store import manifest

    stored = []
    # Where options move with the horizon, the file has none for a horizon that it does not list.
    if sweep.lists_horizons and "horizon" not in sweep.together:
        stored = [m["horizon"] for m in map(manifest.read, report.stored_folders(top)) if m]
    for horizon in dict.fromkeys(stored + sweep.horizons):
        played, folder = sweep.at(horizon), _folder(sweep, top, horizon)
        which = "horizon" if horizon in sweep.horizons else "the stored horizon"
        where = f"{top.name}: " * is_named + f"at {which} {horizon:,}, " * sweep.lists_horizons
        with _explained(top, where):
            checked_plan(played.envs, played.policies, folder, horizon, **sweep.options)


@contextlib.contextmanager
def _explained(top: Path, where: str = "") -> Iterator[None]:
    """Says where a refusal arose. One of a stored sweep gets the remedy that suits a command."""
    try:
        yield
    except ValueError as error:
        cause, is_stored, _ = str(error).partition("It is untouched")
        raise ValueError(where + cause + _REMEDY.format(top) * bool(is_stored)) from error


def _shard(text: str) -> tuple[int, int]:
    parts = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not parts or int(parts[2]) < max(1, int(parts[1])):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 0 to N, such as 3/10")
    return int(parts[1]), int(parts[2])
