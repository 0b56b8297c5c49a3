"""`jaxduel inspect`: what a data file holds, before anything is simulated."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from jaxduel.cli import data_flags
from jaxduel.cli.console import keywords_as_flags
from jaxduel.config.specs import whole_number

_DESCRIPTION = """\
Prints a file's size and coverage, its winners under each concept, how transitive it is, and
Bradley-Terry strengths with 95% intervals. Defaults are in brackets."""
_TOP_HELP = "list and draw the N strongest arms (list 20, draw all); the facts and JSON cover all"
_RIDGE_HELP = "the ridge of the Bradley-Terry fit (0, or 1 if there is no fit without one)"


def add_parser(commands: Any) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(
        "inspect", help="say what a data file holds, and draw it", description=_DESCRIPTION
    )
    add = parser.add_argument
    add("file", metavar="FILE", type=Path, help=data_flags.FILE_HELP)
    add("--plot", metavar="IMAGE", type=Path, help="draw the matrix into this .png, .pdf or .svg")
    add("--top", metavar="N", type=whole_number, help=_TOP_HELP)
    add("--ridge", metavar="R", type=float, help=_RIDGE_HELP)
    add("--json", action="store_true", help="print JSON in place of the report")
    data_flags.add_reading(parser)
    return parser


def execute(args: argparse.Namespace) -> int:
    import jaxduel as jd
    from jaxduel.cli import compute
    from jaxduel.core import checks
    from jaxduel.data.inspection import report

    if args.top is not None:
        checks.check_integer("--top", args.top, at_least=2)
    if args.plot:
        _check_image(args.plot)
    compute.keep_compiled_programs()
    with keywords_as_flags():
        data: Any = jd.data.read(args.file, **data_flags.given(args, data_flags.READING))
        if data.kind == "queries" and data_flags.given(args, ("plot", "top", "ridge")):
            raise ValueError(f"{args.file} has no fixed arms, which --plot, --top and --ridge need")
        facts = data.inspect(**data_flags.given(args, ("ridge",)))
    try:
        print(_json(facts) if args.json else report(facts, args.top), flush=True)
    finally:  # write the figure even if stdout has been closed
        if args.plot:
            _draw(data, args)
    return 0


def _json(facts: dict[str, Any]) -> str:
    """A line for each key, and not one for each cell of the matrix."""
    lines = (f'  "{key}": {json.dumps(value, allow_nan=False)}' for key, value in facts.items())
    return "{\n" + ",\n".join(lines) + "\n}"


def _check_image(path: Path) -> None:
    from jaxduel.cli import output

    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"--plot needs a name that ends in .png, .pdf or .svg, got {path}")
    output.check_writable([path], "--plot")


def _draw(data: Any, args: argparse.Namespace) -> None:
    from jaxduel.cli import output

    output.save_drawing(lambda: data.plot(top=args.top, ridge=args.ridge), [args.plot])
    print(f"Wrote {args.plot}", file=sys.stderr)
