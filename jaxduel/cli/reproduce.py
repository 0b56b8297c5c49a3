"""`jaxduel reproduce`: runs studies, judges their claims, and writes their figures."""

import argparse
import contextlib
import sys
from functools import partial
from pathlib import Path
from typing import Any

from jaxduel.cli import sweep
from jaxduel.config.specs import whole_number

_DESCRIPTION = """\
Runs a paper's experiments, draws them, and gives each of its claims a computed verdict:
holds, fails, or too close to call. Runs are kept in --out, so the same command resumes."""
_EPILOG = """\
STUDY is a paper, one of its figures, or a TOML file of your own:
  jaxduel reproduce saha2021
  jaxduel reproduce saha2021-figure2 --seeds 10
  jaxduel reproduce mine.toml --out results"""


def add_parser(commands: Any) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(
        "reproduce",
        help="run a paper's experiments and judge its claims",
        description=_DESCRIPTION,
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, folder = parser.add_argument, Path("jaxduel-studies")
    add("studies", metavar="STUDY", nargs="*", help="what to run (every shipped study)")
    add("--out", metavar="DIR", type=Path, default=folder, help=f"folder for the files ({folder})")
    add("--seeds", metavar="N", type=whole_number, help="runs of each policy (the study's own)")
    sweep.add_dask_flag(parser)
    add("--json", action="store_true", help="print JSON in place of the verdicts")
    return parser


def execute(args: argparse.Namespace) -> int:
    from jaxduel.cli import compute, output
    from jaxduel.core import checks
    from jaxduel.studies import panels, report, study

    if args.seeds is not None:
        checks.check_integer("--seeds", args.seeds, at_least=2, at_most=checks.MAX_SEEDS)
    paths = study.find(args.studies)
    figures = [[args.out / f"{path.stem}.{kind}" for kind in ("png", "pdf")] for path in paths]
    markdown_file, json_file = args.out / "verdicts.md", args.out / "verdicts.json"
    compute.keep_compiled_programs()
    # Whatever a user's own policy prints must stay out of the JSON.
    with contextlib.redirect_stdout(sys.stderr):
        studies = [study.load(path, n_seeds=args.seeds) for path in paths]
        output.check_writable([markdown_file, json_file, *(f for files in figures for f in files)])
        results = sweep.run({args.out / each.name: each.sweep for each in studies}, args.dask)

    regrets = list(map(panels.regrets_of, (each.panels for each in studies), results))
    outcomes = list(map(report.assess, studies, regrets))
    as_json = report.as_json(outcomes)
    try:
        print(as_json if args.json else report.as_text(outcomes), flush=True)
    finally:  # a closed pipe must not cost the files
        json_file.write_text(as_json + "\n")
        markdown_file.write_text(report.as_markdown(outcomes), "utf-8")
        for each, runs, files in zip(studies, regrets, figures, strict=True):
            output.save_drawing(partial(report.draw, each, runs), files)
    print(f"Wrote figures and verdicts to {args.out}", file=sys.stderr if args.json else sys.stdout)
    return 1 if any(outcome.n_failed for outcome in outcomes) else 0
