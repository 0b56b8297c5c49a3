"""A Griffe extension that shows the package as its users meet it.

Griffe reads the source, which does not tell it that names load lazily, that a `Pytree` is a
dataclass, or which classes are returned but never imported. The imported package does.
"""

import dataclasses
import inspect
from typing import Any

import griffe

from tests import public_api


class PublicNames(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        def source_of(value: Any) -> Any:
            return pkg.modules_collection[f"{value.__module__}.{value.__qualname__}"]

        names = public_api.names()
        for path, value in names.items():
            module, _dot, name = path.rpartition(".")
            page = pkg.modules_collection[module]
            page.set_member(name, public_alias(name, source_of(value)))
            if inspect.isclass(value):
                sources = {base: source_of(base) for base in public_api.our_bases(value)}
                complete_class(value, sources, is_exported=name in page.exports)

        # Only now, because completing a class follows its private bases.
        classes = [value for value in names.values() if inspect.isclass(value)]
        for cls in classes:
            bases = [source_of(base) for base in cls.__mro__[1:] if base in classes]
            source_of(cls).bases = [griffe.ExprName(b.name, b.parent) for b in bases[:1]]


def public_alias(name: str, target: griffe.Object) -> griffe.Alias:
    alias = griffe.Alias(name, target)
    alias.public = True
    return alias


def complete_class(cls: type, sources: dict[type, griffe.Class], *, is_exported: bool) -> None:
    """Gives a class its true constructor, and the members that it has from private bases."""
    shown = sources[cls]
    if not is_exported:
        shown.labels = {"returned, not imported"}
        shown.members.pop("__init__", None)
    elif dataclasses.is_dataclass(cls) or issubclass(cls, tuple):
        shown.set_member("__init__", constructor(cls, shown))
        shown.labels = set()
        show_fields_as_options(shown)

    for member in shown.members.values():
        member.public = False
    for name in public_api.own_members(cls) - public_api.described(cls).keys():
        member = next(each.members[name] for each in sources.values() if name in each.members)
        if member.parent is not shown:
            member = public_alias(name, member.final_target if member.is_alias else member)
            shown.set_member(name, member)
        member.public = True
        if not member.docstring and (text := public_api.member_docstring(cls, name)):
            member.docstring = griffe.Docstring(text, parent=member, parser="google")


def constructor(cls: type, shown: griffe.Class) -> griffe.Function:
    parameters = [griffe.Parameter("self", kind=griffe.ParameterKind.positional_or_keyword)]
    for name, parameter in public_api.options_of(cls).items():
        has_default = parameter.default is not parameter.empty
        parameters.append(
            griffe.Parameter(
                name,
                kind=griffe.ParameterKind[parameter.kind.name.lower()],
                annotation=shown.all_members[parameter.name].annotation,
                default=public_api.default_text(parameter.default) if has_default else None,
            )
        )
    return griffe.Function("__init__", parameters=griffe.Parameters(*parameters))


def show_fields_as_options(shown: griffe.Class) -> None:
    """Lists the constructor's fields, which are under `Attributes:`, with their defaults."""
    sections = shown.docstring.parsed if shown.docstring else []
    for section in [each for each in sections if each.kind == "attributes"]:
        options = []
        for field in [field for field in section.value if field.name in shown.parameters]:
            section.value.remove(field)
            parameter = shown.parameters[field.name]
            options.append(
                griffe.DocstringParameter(
                    field.name,
                    description=field.description,
                    annotation=parameter.annotation,
                    value=parameter.default,
                )
            )
        parts = [griffe.DocstringSectionParameters(options), section]
        index = sections.index(section)
        sections[index : index + 1] = [part for part in parts if part.value]
