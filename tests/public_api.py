"""The public names and their docstrings, for the site's reference and for the test of it."""

import functools
import inspect
import re

import griffe

import jaxduel as jd
from jaxduel.config.labels import describe
from jaxduel.core.pytree import Pytree, options
from tests.test_public_names import exported, is_ours, members, returned_by


@functools.cache
def names():
    """Each public function and class by its path. A returned class is beside what returns it."""
    found = dict(exported(jd, "jaxduel"))
    waiting = list(found.items())
    for path, value in waiting:
        for cls in returned_by(value):
            if cls not in found.values():
                beside = f"{path.rpartition('.')[0]}.{cls.__name__}"
                found[beside] = cls
                waiting.append((beside, cls))
    return found


def is_exported(value):
    return value in dict(exported(jd, "jaxduel")).values()


def our_bases(cls):
    return [base for base in cls.__mro__ if is_ours(base)]


def own_members(cls):
    """The names of the methods, properties and fields that no public base has."""
    bases = [base for base in cls.__mro__[1:] if base in names().values()]
    return set(members(cls)).difference(*map(members, bases))


def member_docstring(cls, name):
    """That of a method or a property, or else of the one that it overrides."""
    for base in our_bases(cls):
        member = vars(base).get(name)
        is_property = isinstance(member, property | functools.cached_property)
        if (is_property or inspect.isroutine(member)) and member.__doc__:
            return inspect.cleandoc(member.__doc__)
    return None


def options_of(value):
    """The parameters of a function or a constructor, by the names that users type."""
    if not inspect.isclass(value):
        parameters = inspect.signature(value).parameters
        return {name: parameters[name] for name in parameters if name not in ("self", "cls")}
    if not issubclass(value, Pytree):
        return dict(inspect.signature(value).parameters)
    parameters = inspect.signature(value.__init__).parameters
    typed = {field.name: name for name, field in options(value).items()}
    return {typed[name]: parameters[name] for name in parameters if name in typed}


def described(cls):
    """What a class's docstring, or its constructor's, says of each option and field."""
    return entries(cls.__doc__) | entries(getattr(vars(cls).get("__init__"), "__doc__", None))


def entries(docstring):
    """The descriptions under `Args:` and `Attributes:`, by name."""
    sections = griffe.Docstring(docstring or "").parse("google", warnings=False)
    listed = [section for section in sections if section.kind in ("parameters", "attributes")]
    own = {item.name.lstrip("*"): item.description for each in listed for item in each.value}
    return borrowed(docstring) | own


def borrowed(docstring):
    """The descriptions that a docstring takes over, with "the options are those of `Linear`"."""
    lenders = re.findall(r"options\s+are\s+those\s+of\s+`(\w+)`", docstring or "")
    values = [value for path, value in names().items() if path.rpartition(".")[2] in lenders]
    return {name: text for value in values for name, text in entries(value.__doc__).items()}


def default_text(value):
    if isinstance(value, Pytree):
        return re.sub(r"^\w+$", r"\g<0>()", describe(value))
    return repr(value)
