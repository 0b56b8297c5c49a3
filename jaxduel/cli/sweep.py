"""`jaxduel sweep` and `jaxduel reproduce`: they run TOML files into folders, and resume there."""

import argparse
import contextlib
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from jaxduel.cli import compute, output, report
from jaxduel.config.sweep_file import Sweep, read_sweep
from jaxduel.core import checks
from jaxduel.results.results import Results
from jaxduel.simulation import checked_plan, simulate
from jaxduel.store import manifest
from jaxduel.studies import figure, panels, study
from jaxduel.studies import report as verdicts

_REMEDY = "It is untouched; delete {} to start again, or choose another --out"


def execute(args: argparse.Namespace) -> int:
    with compute.simulating():
        sweep = read_sweep(args.file)
        (by_horizon,) = run({args.out: sweep}, args.dask, args.shard)
    files = {}
    for horizon, results in by_horizon.items():
        # Shards end in any order, so the files of a sharded sweep are left to `report --out`.
        folder = _folder(sweep, args.out, horizon)
        files[results] = [] if args.shard else report.sweep_files(results, folder)
    return output.present(files, in_json=args.json, is_sweep=True)


def run(
    sweeps: Mapping[Path, Sweep], dask: str | None, shard: tuple[int, int] | None = None
) -> list[dict[int, Results]]:
    """Runs each sweep into its folder, and gives its results by horizon. All are checked first."""
    for top, sweep in sweeps.items():
        if any((folder != top) != sweep.lists_horizons for folder in report.stored_folders(top)):
            was = "one number" if sweep.lists_horizons else "a list"
            raise ValueError(
                f"{top} holds a different experiment: its horizon was {was}. {_REMEDY.format(top)}"
            )
        if sweep.lists_horizons or len(sweeps) > 1:  # A single call of `simulate` checks itself.
            _check(sweep, top, is_named=len(sweeps) > 1)

    def play(sweep: Sweep, top: Path, horizon: int) -> Results:
        options = {**sweep.options, "horizon": horizon, "out": _folder(sweep, top, horizon)}
        with _explained(top):
            return simulate(sweep.envs, sweep.policies, executor=client, shard=shard, **options)

    with compute.dask_client(dask) as client:
        return [
            {horizon: play(sweep.at(horizon), top, horizon) for horizon in sweep.horizons}
            for top, sweep in sweeps.items()
        ]


def _folder(sweep: Sweep, top: Path, horizon: int) -> Path:
    return top / report.HORIZON_FOLDER.format(horizon) if sweep.lists_horizons else top


def _check(sweep: Sweep, top: Path, *, is_named: bool) -> None:
    """The file must suit every horizon, stored or asked for, since they are one experiment."""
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
    """Says where a refusal arose. If the store refused, its remedy is reworded for a command."""
    try:
        yield
    except ValueError as error:
        cause, is_stored, _ = str(error).partition("It is untouched")
        raise ValueError(where + cause + _REMEDY.format(top) * bool(is_stored)) from error


def reproduce(args: argparse.Namespace) -> int:
    if args.seeds is not None:
        checks.check_integer("--seeds", args.seeds, at_least=2, at_most=checks.MAX_SEEDS)
    paths = study.find(args.studies)
    figures = [[args.out / f"{path.stem}.{kind}" for kind in ("png", "pdf")] for path in paths]
    markdown_file, json_file = args.out / "verdicts.md", args.out / "verdicts.json"
    with compute.simulating():
        studies = [study.load(path, n_seeds=args.seeds) for path in paths]
        output.check_writable([markdown_file, json_file, *(f for files in figures for f in files)])
        results = run({args.out / each.name: each.sweep for each in studies}, args.dask)

    regrets = list(map(panels.regrets_of, (each.panels for each in studies), results))
    outcomes = list(map(verdicts.assess, studies, regrets))
    as_json = verdicts.as_json(outcomes)
    try:
        print(as_json if args.json else verdicts.as_text(outcomes), flush=True)
    finally:  # write the files even if stdout has been closed
        for each, by_horizon in zip(studies, results, strict=True):
            output.tell_lost_runs(by_horizon.values(), f"{each.name}: ")
        json_file.write_text(as_json + "\n")
        markdown_file.write_text(verdicts.as_markdown(outcomes), "utf-8")
        for each, runs, files in zip(studies, regrets, figures, strict=True):
            output.save_drawing(partial(figure.draw, each, runs), files)
    print(f"Wrote figures and verdicts to {args.out}", file=sys.stderr if args.json else sys.stdout)
    return 1 if any(outcome.n_failed for outcome in outcomes) else 0
