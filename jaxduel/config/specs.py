"""Reads a SPEC, such as `maxinp:eta=2,model=logistic,model.exact=true`, and whole numbers."""

import argparse
import contextlib
from typing import Any

_WORDS = {"true": True, "false": False, "none": None}
_FORM = "write name:option=value,option=value, where name may be module.Class"


def parse_spec(text: str) -> tuple[str, dict[str, Any]]:
    """The name and the options, in the form that `catalogue.build` takes."""
    name, _, listed = (part.strip() for part in text.partition(":"))
    if not name or "=" in name:
        raise ValueError(f"cannot read {text!r}: {_FORM}")
    given: dict[str, Any] = {}
    for item in filter(str.strip, listed.split(",")):
        key, _, value = (part.strip() for part in item.partition("="))
        if not key or not value or "=" in value:
            raise ValueError(f"cannot read {item.strip()!r} in {text!r}: {_FORM}")
        if key in given:
            raise ValueError(f"{key} is given twice in {text!r}")
        given[key] = _value(value)
    return name, nested(given)


def whole_number(text: str) -> int:
    """An argparse type that takes 1000, 1_000 and 1e3."""
    number = _value(text)
    if type(number) is int or (type(number) is float and number.is_integer()):
        return int(number)
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number such as 1500 or 1e6")


def _value(text: str) -> Any:
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return _WORDS.get(text.lower(), text)


def nested(flat: dict[str, Any]) -> dict[str, Any]:
    """`model=m` and `model.x=1` become `{"model": {"name": m, "x": 1}}`."""
    options = {key: value for key, value in flat.items() if "." not in key}
    inner: dict[str, dict[str, Any]] = {}
    for key, value in flat.items():
        outer, dot, rest = key.partition(".")
        if dot:
            inner.setdefault(outer, {"name": flat[outer]} if outer in flat else {})[rest] = value
    return options | {outer: nested(values) for outer, values in inner.items()}
