"""The `jaxduel` command: its parser, its exit statuses, and `jaxduel list`.

Each other command is a module with `add_parser(commands)` and `execute(args) -> exit status`. It
imports JAX, and anything else that is slow, inside `execute`, so that `--help` is quick.
"""

import argparse
import atexit
import dataclasses
import gc
import importlib.metadata
import os
import sys
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from jaxduel.cli import inspection, report, reproduce, run, sweep
from jaxduel.cli.console import exit_on_interrupt, tell

_COMMANDS = (run, inspection, sweep, report, reproduce)
_MISTAKE = 2
_PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command that `argv` or the process's arguments give, and returns its exit status."""
    if argv is None:  # a caller that passes `argv` may not want its process changed
        _collect_garbage_rarely()
    with exit_on_interrupt(), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: tell("warning", message)
        try:
            args = _parser().parse_args(argv)
            status: int = args.execute(args)
            sys.stdout.flush()
        except BrokenPipeError:
            # Python flushes once more on exit, and would complain again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return _PIPE_CLOSED
        except OSError as error:
            tell("error", f"{error.filename}: {error.strerror}" if error.filename else error)
            return _MISTAKE
        except (ValueError, TypeError) as error:
            tell("error", error)
            return _MISTAKE
    return status


def _collect_garbage_rarely() -> None:
    """Importing and tracing make millions of objects that live to the end, and are slow to scan."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


class _Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, without the usage."""

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}; see {self.prog} --help")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="jaxduel", description="Simulates dueling and preference bandits.")
    parser.add_argument("--version", action="version", version=f"jaxduel {_version()}")
    commands = parser.add_subparsers(title="commands", required=True)
    for command in _COMMANDS:
        command.add_parser(commands).set_defaults(execute=command.execute)
    summary = "show the environments, policies and models, with their options and defaults"
    listing = commands.add_parser("list", help=summary, description=summary.capitalize() + ".")
    listing.set_defaults(execute=_list)
    return parser


def _version() -> str:
    try:
        return importlib.metadata.version("jaxduel")
    except importlib.metadata.PackageNotFoundError:
        return "(a checkout that is not installed)"


def _list(args: argparse.Namespace) -> int:
    """`jaxduel list`: prints what a SPEC can name."""
    from jaxduel import Environment, Model, Policy
    from jaxduel.config import catalogue

    kinds = {
        "Environments (--env)": Environment,
        "Policies (--policy)": Policy,
        "Models (a policy's model= option)": Model,
    }
    sections = []
    for heading, kind in kinds.items():
        entries = [_entry(cls) for cls in catalogue.shipped(kind).values()]
        sections.append("\n".join([heading, *entries]))
    print("\n\n".join(sections))
    return 0


def _entry(cls: type) -> str:
    from jaxduel.config import catalogue

    first_line = (cls.__doc__ or "").strip().partition("\n")[0]
    options = [f"{name}={_spelling(value)}" for name, value in catalogue.defaults(cls).items()]
    if missing := catalogue.missing_options(cls, {}):
        source = "a function, from Python" if "function" in missing else "--data FILE"
        options.insert(0, f"needs {source}")
    listed = textwrap.fill(", ".join(options) or "no options", 90)
    return f"  {cls.__name__}: {first_line}\n{textwrap.indent(listed, ' ' * 6)}"


def _spelling(value: Any) -> str:
    """A default as a SPEC writes it."""
    if dataclasses.is_dataclass(value):
        return type(value).__name__
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
