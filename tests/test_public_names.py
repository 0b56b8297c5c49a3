"""What users may rely on, held as text. `python tests/test_public_names.py` rewrites the text."""

import argparse
import ast
import dataclasses
import functools
import importlib
import inspect
import re
import typing
from pathlib import Path

import jaxduel as jd
from jaxduel.cli import main
from jaxduel.config.labels import describe
from jaxduel.core.pytree import Pytree, options

SNAPSHOT = Path(__file__).with_name("public_names.txt")
REWRITE = "python tests/test_public_names.py"
HEADER = f"""\
# The public names, signatures and flags. Rewrite this file with: {REWRITE}
# A line that is removed or changed needs an upgrade step in CHANGELOG.md.
# A class lists what its public base lacks. One without `jd.` is returned, never imported.
"""


def test_the_public_names_are_those_of_the_snapshot():
    promised, found = (
        {line for line in text.splitlines() if line and not line.startswith("#")}
        for text in (SNAPSHOT.read_text(encoding="utf-8"), snapshot())
    )
    lost, new = ("\n".join(sorted(lines)) for lines in (promised - found, found - promised))
    assert not lost, (
        f"Keep these working or, where users gain, give the upgrade step in CHANGELOG.md:\n{lost}\n"
        f"New lines:\n{new or 'none'}"
    )
    assert not new, f"These would be public. If you mean that, run `{REWRITE}`:\n{new}"


def snapshot():
    public = dict(exported(jd, "jd"))
    classes = {value: name for name, value in public.items() if inspect.isclass(value)}
    blocks, waiting, seen = {}, list(public.items()), set(classes)
    while waiting:
        name, value = waiting.pop()
        assert name not in blocks, f"two returned classes are called {name}"
        if inspect.isclass(value):
            blocks[name] = list(class_lines(name, value, classes))
        else:
            blocks[name] = list(call_lines(name, value)) if callable(value) else [name]
        for cls in set(returned_by(value)) - seen:
            seen.add(cls)
            waiting.append((cls.__name__, cls))
    order = sorted(blocks, key=lambda name: (name not in public, name.count("."), name))
    everything = [*map(blocks.get, order), *command_blocks("jaxduel", main._parser())]
    return HEADER + "".join("\n" + "\n".join(block) + "\n" for block in everything)


def exported(module, prefix):
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from exported(value, f"{prefix}.{name}")
        else:
            yield f"{prefix}.{name}", value


def class_lines(name, cls, public):
    bases = [base for base in cls.__mro__[1:] if base in public]
    if bases:
        yield f"{name} is a {public[bases[0]]}"
    if cls in public:
        constructor = cls.__new__ if issubclass(cls, tuple) else cls.__init__
        fields = options(cls) if issubclass(cls, Pytree) else {}
        renamed = {field.name: option for option, field in fields.items()}
        yield from call_lines(name, constructor, skip=1, renamed=renamed)
    elif issubclass(cls, tuple):
        yield f"{name} unpacks as ({', '.join(cls._fields)})"
    for member, value in members(cls).items():
        if any(member in members(base) for base in bases):
            continue
        if inspect.isfunction(value) or isinstance(value, classmethod | staticmethod):
            note = " is abstract" if getattr(value, "__isabstractmethod__", False) else ""
            skip = not isinstance(value, staticmethod)
            first, *rest = call_lines(f"{name}.{member}", inspect.unwrap(value), skip=skip)
            yield from (first + note, *rest)
        else:
            yield f"{name}.{member}"


def members(cls):
    """Methods, properties and fields, less the fields that a public constructor shows."""
    found = {}
    for base in filter(is_ours, reversed(cls.__mro__)):
        found |= dict.fromkeys(inspect.get_annotations(base)) | vars(base)
    shown = {field.name for field in dataclasses.fields(cls)} if issubclass(cls, Pytree) else ()
    return {name: found[name] for name in sorted(found) if name[0] != "_" and name not in shown}


def call_lines(name, function, *, skip=0, renamed=None):
    """Positional parameters on one line, since order matters; then a line for each other one."""
    positional, named = [], []
    for parameter in list(inspect.signature(function).parameters.values())[skip:]:
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        text = stars + (renamed or {}).get(parameter.name, parameter.name)
        if parameter.default is not parameter.empty:
            text += f"={value_text(parameter.default)}"
        if parameter.kind is parameter.KEYWORD_ONLY:
            named.append(f"*, {text}")
        else:
            (named if stars == "**" else positional).append(text)
    return [f"{name}({text})" for text in (", ".join(positional), *sorted(named))]


def value_text(value):
    if isinstance(value, Pytree):
        return describe(value)  # which leaves out defaults: they have lines of their own
    if " at 0x" in repr(value):  # an address differs from run to run
        return getattr(value, "__name__", "...")
    return repr(value)


def returned_by(value):
    """Our classes that a function, or a member of a class, is annotated to give."""
    if not inspect.isclass(value):
        function = inspect.unwrap(value)
        if inspect.isfunction(function):
            yield from named_in(function.__annotations__.get("return"), inspect.getmodule(function))
    elif not issubclass(value, Pytree):  # whose methods return states, which are private
        for member in members(value).values():
            cached = isinstance(member, functools.cached_property)
            function = member.func if cached else getattr(member, "fget", member)
            if not inspect.isclass(function):
                yield from returned_by(function)
        for base in filter(is_ours, value.__mro__):
            for name, annotation in inspect.get_annotations(base).items():
                if name[0] != "_":
                    yield from named_in(annotation, inspect.getmodule(base))


def named_in(annotation, module):
    text = getattr(annotation, "__forward_arg__", annotation)
    if isinstance(text, str):
        parts = [look_up(word, module) for word in re.findall(r"\w+", text)]
    else:
        parts = typing.get_args(annotation)
    if inspect.isclass(annotation) and is_ours(annotation):
        yield annotation
    for part in parts:
        if not isinstance(part, str):
            yield from named_in(part, module)


def look_up(name, module):
    """A name in a quoted annotation, which the module may import for type checkers only."""
    if hasattr(module, name):
        return getattr(module, name)
    for node in ast.walk(ast.parse(inspect.getsource(module))):
        is_from_us = isinstance(node, ast.ImportFrom) and node.module.startswith("jaxduel")
        if is_from_us and name in [alias.name for alias in node.names]:
            return getattr(importlib.import_module(node.module), name)
    return None


def is_ours(cls):
    return cls.__module__.startswith("jaxduel.")


def command_blocks(command, parser):
    lines, commands, n_positional = [command], {}, 0
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            commands = action.choices
        elif not isinstance(action, argparse._HelpAction):
            n_positional += not action.option_strings
            for flag in action.option_strings or [f"<argument {n_positional}>"]:
                lines.append(f"{command} {flag}{flag_terms(action)}")
                lines += [f"{command} {flag} accepts {choice}" for choice in action.choices or ()]
    yield sorted(lines)
    for name in sorted(commands):
        yield from command_blocks(f"{command} {name}", commands[name])


def flag_terms(action):
    is_flag = bool(action.option_strings)
    terms = {
        " VALUE": is_flag and action.nargs != 0,
        f", nargs={action.nargs}": action.nargs,
        ", repeatable": isinstance(action, argparse._AppendAction),
        ", required": is_flag and action.required,
        f", default {action.default}": action.nargs != 0 and action.default not in (None, []),
    }
    return "".join(term for term, applies in terms.items() if applies)


if __name__ == "__main__":
    SNAPSHOT.write_text(snapshot(), encoding="utf-8", newline="\n")
