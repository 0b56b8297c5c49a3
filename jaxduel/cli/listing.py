"""`jaxduel list`: what a SPEC can name."""

import argparse
import dataclasses
import textwrap
from typing import Any


def add_parser(commands: Any) -> argparse.ArgumentParser:
    summary = "show the environments, policies and models, with their options and defaults"
    return commands.add_parser("list", help=summary, description=summary.capitalize() + ".")


def execute(args: argparse.Namespace) -> int:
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
