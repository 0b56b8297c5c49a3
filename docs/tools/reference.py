"""A Griffe extension that shows the package as its users meet it.

Griffe reads the source, which does not tell it that names load lazily, that a `Pytree` is a
dataclass, or which classes are returned but never imported. The imported package does.
"""

import dataclasses
import inspect
from collections.abc import Iterator
from typing import Any

import griffe

from tests import public_api


class PublicNames(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        self.modules = pkg.modules_collection
        for path, value in public_api.names().items():
            module, name = path.rsplit(".", 1)
            alias = griffe.Alias(name, self.source_of(value))
            alias.public = True
            self.modules[module].set_member(name, alias)

        # No class changes until all are read, since one can be another's base.
        classes = list(filter(inspect.isclass, public_api.names().values()))
        members = {cls: dict(self.public_members(cls)) for cls in classes}
        for cls in classes:
            shown = self.source_of(cls)
            # Parsing finds each field's type among the members, so it comes before they go.
            sections = shown.docstring.parsed if shown.docstring else []
            shown.members = {}
            for name, member in members[cls].items():
                inherited = member.parent not in (shown, None)
                shown.set_member(name, griffe.Alias(name, member) if inherited else member)
            bases = [self.source_of(base) for base in cls.__mro__[1:] if base in classes]
            shown.bases = [griffe.ExprName(base.name, base.parent) for base in bases[:1]]
            shown.labels = set() if public_api.is_exported(cls) else {"returned, not imported"}
            show_fields_as_options(sections, shown.parameters)

    def source_of(self, value: Any) -> Any:
        return self.modules[f"{value.__module__}.{value.__qualname__}"]

    def public_members(self, cls: type) -> Iterator[tuple[str, griffe.Object]]:
        """The constructor and the members, without those that the class's docstring describes."""
        source = self.source_of(cls)
        if public_api.is_exported(cls):
            has_fields = dataclasses.is_dataclass(cls) or issubclass(cls, tuple)
            init = constructor(cls, source) if has_fields else source.all_members["__init__"]
            yield "__init__", init.final_target if init.is_alias else init
        for name in public_api.own_members(cls) - public_api.described(cls).keys():
            owners = map(self.source_of, public_api.our_bases(cls))
            member = next(owner.members[name] for owner in owners if name in owner.members)
            if not member.docstring and (text := public_api.member_docstring(cls, name)):
                member.docstring = griffe.Docstring(text, parent=member, parser="google")
            if member.is_function and "state" in member.parameters:
                hide_state_type(member)
            yield name, member


def hide_state_type(method: griffe.Function) -> None:
    """The class of a state is private, so a method shows it as the contract does."""
    state = method.parameters["state"]
    if str(method.returns) == str(state.annotation):
        method.returns = "Any"
    state.annotation = "Any"


def constructor(cls: type, source: griffe.Class) -> griffe.Function:
    """The constructor that Python makes from the fields, inherited ones included."""
    parameters = [griffe.Parameter("self", kind=griffe.ParameterKind.positional_or_keyword)]
    for name, parameter in public_api.options_of(cls).items():
        has_default = parameter.default is not parameter.empty
        parameters.append(
            griffe.Parameter(
                name,
                kind=griffe.ParameterKind[parameter.kind.name.lower()],
                annotation=source.all_members[parameter.name].annotation,
                default=public_api.default_text(parameter.default) if has_default else None,
            )
        )
    return griffe.Function("__init__", parameters=griffe.Parameters(*parameters))


def show_fields_as_options(sections: list[Any], parameters: griffe.Parameters) -> None:
    """Lists the constructor's fields, which are under `Attributes:`, with their defaults."""
    for section in [each for each in sections if each.kind == "attributes"]:
        options = []
        for field in [field for field in section.value if field.name in parameters]:
            section.value.remove(field)
            parameter = parameters[field.name]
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
