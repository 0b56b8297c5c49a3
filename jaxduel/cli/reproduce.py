"""`jaxduel reproduce`: runs studies, judges their claims, and writes their figures."""

import argparse
import sys
from functools import partial

from jaxduel.cli import compute, output, sweep
from jaxduel.core import checks
from jaxduel.studies import figure, panels, report, study


def execute(args: argparse.Namespace) -> int:
    if args.seeds is not None:
        checks.check_integer("--seeds", args.seeds, at_least=2, at_most=checks.MAX_SEEDS)
    paths = study.find(args.studies)
    figures = [[args.out / f"{path.stem}.{kind}" for kind in ("png", "pdf")] for path in paths]
    markdown_file, json_file = args.out / "verdicts.md", args.out / "verdicts.json"
    with compute.simulating():
        studies = [study.load(path, n_seeds=args.seeds) for path in paths]
        output.check_writable([markdown_file, json_file, *(f for files in figures for f in files)])
        results = sweep.run({args.out / each.name: each.sweep for each in studies}, args.dask)

    regrets = list(map(panels.regrets_of, (each.panels for each in studies), results))
    outcomes = list(map(report.assess, studies, regrets))
    as_json = report.as_json(outcomes)
    try:
        print(as_json if args.json else report.as_text(outcomes), flush=True)
    finally:  # write the files even if stdout has been closed
        for each, by_horizon in zip(studies, results, strict=True):
            output.tell_lost_runs(by_horizon.values(), f"{each.name}: ")
        json_file.write_text(as_json + "\n")
        markdown_file.write_text(report.as_markdown(outcomes), "utf-8")
        for each, runs, files in zip(studies, regrets, figures, strict=True):
            output.save_drawing(partial(figure.draw, each, runs), files)
    print(f"Wrote figures and verdicts to {args.out}", file=sys.stderr if args.json else sys.stdout)
    return 1 if any(outcome.n_failed for outcome in outcomes) else 0
