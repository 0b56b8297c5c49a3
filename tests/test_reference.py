"""The site's reference is made from docstrings, so each public name and option needs its own."""

import inspect

import pytest

from tests import public_api


def undescribed(function, docstring, path):
    """Its options without an entry. A required positional argument is not an option."""
    described = public_api.entries(docstring)
    return [
        f"{path}({name}=)"
        for name, parameter in public_api.options_of(function).items()
        if parameter.default is not parameter.empty or parameter.kind >= parameter.KEYWORD_ONLY
        if name not in described
    ]


def gaps_in_class(cls, path):
    described = public_api.described(cls)
    if public_api.is_exported(cls):  # Users construct it.
        yield from (f"{path}({x}=)" for x in public_api.options_of(cls) if x not in described)
    for name in sorted(public_api.own_members(cls) - described.keys()):
        docstring, member = public_api.member_docstring(cls, name), getattr(cls, name, None)
        if not docstring:
            yield f"{path}.{name}"
        elif callable(member):
            yield from undescribed(member, docstring, f"{path}.{name}")


@pytest.mark.parametrize("path", public_api.names())
def test_a_public_name_and_each_of_its_options_is_described(path):
    value = public_api.names()[path]
    # A dataclass or a named tuple without a docstring is given its signature as one.
    assert value.__doc__
    assert not value.__doc__.startswith(f"{value.__name__}(")
    if inspect.isclass(value):
        missing = list(gaps_in_class(value, path))
    else:
        missing = undescribed(value, value.__doc__, path)
    assert not missing, f"Describe in a docstring: {', '.join(missing)}"
