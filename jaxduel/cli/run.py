"""`jaxduel run`: simulates, prints the table, and writes the figure."""

import argparse
import contextlib
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxduel.cli import data_flags
from jaxduel.cli.console import tell
from jaxduel.config.specs import whole_number

if TYPE_CHECKING:
    from jaxduel.results.results import Results

_DESCRIPTION = """\
Plays every policy on every environment, prints their final regret, and draws it.
With --data, it also says how soon each policy finds the data's winner.
The default --env is linear:n_arms=50,dim=10,theta_norm=3,fixed_arms=true.
Without --policy, it plays Uniform and the usual policies for the problem."""
_EPILOG = """\
Defaults are in brackets. The flags for data apply to every --data file.
SPEC is a name from `jaxduel list`, or module.Class, and then any options:
  jaxduel run --env linear:dim=5 --policy maxinp:eta=2,model.exact=true --policy uniform
  jaxduel run --data letor.txt --env queries:n_arms=20 --horizon 5e3 --out results
  jaxduel run --data battles.csv --top 10 --winner copeland --horizon 1e5"""
_OUT_HELP = """\
keep the runs there, so that the same command resumes, with summary.json and the figures as .png
and .pdf (without it, only ./regret.png, and ./identification.png with --data)"""


def add_parser(commands: Any) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(
        "run",
        help="compare policies, print a table and write a figure",
        description=_DESCRIPTION,
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    many: dict[str, Any] = {"action": "append", "default": []}
    add = parser.add_argument
    add("--env", metavar="SPEC", help="an environment; repeat for more", **many)
    add(
        "--data", metavar="FILE", type=Path, help=f"{data_flags.FILE_HELP}; repeat for more", **many
    )
    add("--policy", metavar="SPEC", help="a policy; repeat for more", **many)
    add("--horizon", metavar="T", type=whole_number, default=1500, help="rounds in a run (1500)")
    add("--seeds", metavar="N", type=whole_number, default=200, help="runs of each policy (200)")
    add("--seed", metavar="S", type=whole_number, default=0, help="the seed of all runs (0)")
    add("--out", metavar="DIR", type=Path, help=_OUT_HELP)
    add("--json", action="store_true", help="print JSON in place of the table")
    data_flags.add_making(parser)
    data_flags.add_reading(parser)
    return parser


def execute(args: argparse.Namespace) -> int:
    from jaxduel.cli import output
    from jaxduel.results.display import describe_failures

    suffixes, has_data = ["png", "pdf"] if args.out else ["png"], bool(args.data)
    figures = output.figure_paths(args.out or Path(), suffixes, with_identification=has_data)
    tables = [args.out / "summary.json"] if args.out else []
    # Whatever a user's own policy prints must stay out of the JSON.
    with contextlib.redirect_stdout(sys.stderr):
        results = _simulate(args, figures + tables)

    as_json = output.as_json([results], with_missing=False)
    text = as_json if args.json else output.as_text(results, with_identification=has_data)
    failures = describe_failures(results.failures)
    try:
        print(text, flush=True)
    finally:  # write the files even if stdout has been closed
        for failure in failures:
            tell("failed", failure)
        for path in tables:
            path.write_text(as_json + "\n")
        output.write_figure(results, figures)
    written = ", ".join(map(str, figures + tables))
    print(f"Wrote {written}", file=sys.stderr if args.json else sys.stdout)
    return 1 if failures else 0


def _simulate(args: argparse.Namespace, outputs: list[Path]) -> "Results":
    import jaxduel as jd
    from jaxduel.cli import choices, compute, output
    from jaxduel.core import checks

    checks.check_integer("--horizon", args.horizon, at_least=1, at_most=checks.MAX_HORIZON)
    checks.check_integer("--seeds", args.seeds, at_least=1, at_most=checks.MAX_SEEDS)
    compute.keep_compiled_programs()
    reading, making = (data_flags.given(args, f) for f in (data_flags.READING, data_flags.MAKING))
    envs = choices.environments(args.env, args.data, reading, making)
    policies = choices.policies(args.policy, envs.values(), args.horizon, by_winner=bool(making))
    output.check_writable(outputs)
    choices.warn_of_short_horizon(envs, args.horizon)
    # `execute` reports failed runs itself, below the table.
    warnings.filterwarnings("ignore", ".*failed runs are NaN", RuntimeWarning)
    return jd.simulate(
        envs, policies, horizon=args.horizon, n_seeds=args.seeds, seed=args.seed, out=args.out
    )
