"""Reads the TOML file of `jaxduel sweep`. Every key is checked before anything runs."""

import difflib
import tomllib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jaxduel as jd
from jaxduel.cli import choices, data_flags
from jaxduel.config import catalogue
from jaxduel.config.labels import describe, numbered
from jaxduel.config.settings import combinations, marked
from jaxduel.config.specs import nested
from jaxduel.core import checks, pytree
from jaxduel.engine.checkpoints import checkpoint_rounds

_REQUIRED = ("horizon", "n_seeds", "envs", "policies")
_OPTIONAL = ("seed", "checkpoints", "record", "tile_size")
_DATA_KEYS = (*data_flags.READING, *data_flags.MAKING)

# From a file's name and options of `jd.data.read`, to its path and its data.
_Read = Callable[[str, dict[str, Any]], tuple[Path, Any]]


class Sweep(NamedTuple):
    envs: dict[str, jd.Environment]
    policies: dict[str, jd.Policy]
    horizon: int | list[int]
    options: dict[str, Any]  # the other arguments of `simulate`


def read_sweep(path: Path) -> Sweep:
    try:
        return _sweep(tomllib.loads(path.read_text("utf-8-sig")), path.parent)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from error


def _sweep(file: dict[str, Any], folder: Path) -> Sweep:
    for key in file:
        checks.check_choice("the key", key, (*_REQUIRED, *_OPTIONAL))
    if absent := [key for key in _REQUIRED if key not in file]:
        raise ValueError(f"{absent[0]} is missing; keys of the whole sweep go above every table")
    options = {key: _whole(file[key]) for key in file if key not in ("envs", "policies")}
    horizon = options.pop("horizon")
    if not isinstance(options.get("record", []), list | str):
        raise ValueError('record must be a list of names, such as ["arms"]')
    if horizon == []:
        raise ValueError("horizon is an empty list")
    for each in horizon if isinstance(horizon, list) else [horizon]:
        checks.check_integer("horizon", each, at_least=1, at_most=checks.MAX_HORIZON)
        checkpoint_rounds(options.get("checkpoints", "linear"), each)
    read = _reader(folder)
    envs = _labelled(jd.Environment, "envs", file["envs"], read)
    return Sweep(envs, _labelled(jd.Policy, "policies", file["policies"], read), horizon, options)


def _reader(folder: Path) -> _Read:
    known: dict[str, Any] = {}

    def read(name: str, options: dict[str, Any]) -> tuple[Path, Any]:
        key = repr((name, options))
        if key not in known:
            known[key] = jd.data.read(folder / name, **options)
        return folder / name, known[key]

    return read


def _whole(value: Any) -> Any:
    """TOML reads 1e6 as a float."""
    if isinstance(value, list):
        return list(map(_whole, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _labelled(kind: type, key: str, tables: Any, read: _Read) -> dict[str, Any]:
    if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        raise ValueError(f"write each of the {key} as a [[{key}]] table with a name")
    chosen: list[tuple[str, Any]] = []
    for number, table in enumerate(tables, 1):
        try:
            chosen += _settings(kind, dict(table), read)
        except (ValueError, TypeError) as error:
            raise ValueError(f"[[{key}]] number {number}: {error}") from error
    labels, nodes = zip(*chosen, strict=True)
    return dict(zip(numbered(labels), nodes, strict=True))


def _settings(kind: type, table: dict[str, Any], read: _Read) -> Iterator[tuple[str, Any]]:
    """The label and the object of each setting that one table asks for."""
    if not isinstance(table.get("name"), str):
        for key in difflib.get_close_matches("name", table.keys() - {"name"}, n=1):
            checks.check_choice("the key", key, ["name"])
        raise ValueError(f'it needs a name, such as name = "{next(iter(catalogue.shipped(kind)))}"')
    cls = catalogue.find(kind, table["name"])
    own_keys = ("name", "label", "grid", *(["data"] if kind is jd.Environment else []))
    known = (*own_keys, *catalogue.missing_options(cls, {}), *catalogue.defaults(cls))
    if "data" in own_keys and "data" in table:
        known = tuple(dict.fromkeys((*known, *_DATA_KEYS)))
    for key in table:
        checks.check_choice(f"{cls.__name__}'s key", key.partition(".")[0], known)
    name, label, lists = table.pop("name"), table.pop("label", None), table.pop("grid", {})
    data = table.pop("data", []) if "data" in own_keys else []
    files = [str(each) for each in (data if isinstance(data, list) else [data])]
    if not isinstance(lists, dict):
        raise ValueError("grid must be a table of lists, such as grid = { eta = [1, 2] }")
    # Their keys are a file's own words, in which a dot means nothing.
    words = {key: table.pop(key) for key in ("columns", "outcomes") if files and key in table}
    fixed, lists = _dotted(table), _dotted(lists)

    for written in combinations(lists):
        options = _options(fixed, written)
        if files:
            node, values = _from_files(cls, options | words, files, read), written
        else:
            node = catalogue.build(kind, name, options)
            values = {key: _grid_value(cls, fixed, written, key) for key in written}
        marked(node, values)
        if label is not None:
            yield _with_values(str(label), values), node
        elif files:
            stem = "+".join(Path(file).name for file in files)
            yield _with_values(stem, fixed | values), node
        else:
            yield describe(node) if cls is type(node) else catalogue.label(cls, options, node), node


def _options(fixed: Mapping[str, Any], written: Mapping[str, Any]) -> dict[str, Any]:
    """One setting, as `catalogue.build` takes it."""
    flat = dict(fixed)
    for name, value in written.items():
        for key, item in _dotted({name: value}).items():
            if key in flat:
                raise ValueError(f"{key} is given both as a value and in the grid")
            flat[key] = item
    return nested(flat)


def _grid_value(cls: type, fixed: Mapping[str, Any], written: Mapping[str, Any], key: str) -> Any:
    """The value as written, or the label of the model or inner policy that it names."""
    if not (written[key] and isinstance(written[key], str | Mapping)):
        return written[key]
    # `model` must not vary with `model.ridge`, which is a coordinate of its own.
    others = {name: value for name, value in written.items() if not name.startswith(f"{key}.")}
    outer, *inner = key.split(".")
    part = catalogue.arguments(cls, _options(fixed, others))[outer]
    for name in inner:
        part = getattr(part, pytree.options(part)[name].name)
    return describe(part) if isinstance(part, pytree.Pytree) else written[key]


def _from_files(cls: type, options: dict[str, Any], names: list[str], read: _Read) -> Any:
    reading = {key: options.pop(key) for key in data_flags.READING if key in options}
    files = [read(name, reading) for name in names]
    if choices.takes_phases(cls, options):
        return choices.from_phases(files, cls, options)
    if len(files) > 1:
        raise ValueError(f"{cls.__name__} takes one data file; write a table for each")
    return choices.from_file(*files[0], cls, {key: _whole(options[key]) for key in options})


def _with_values(label: str, values: Mapping[str, Any]) -> str:
    listed = ", ".join(f"{name}={value}" for name, value in values.items())
    return f"{label} ({listed})" if listed else label


def _dotted(table: Mapping[str, Any]) -> dict[str, Any]:
    """`model = { name = m, x = 1 }` becomes `model` and `model.x`, as in a SPEC."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        inner = _dotted(value) if isinstance(value, Mapping) else {"name": value}
        flat |= {key if rest == "name" else f"{key}.{rest}": item for rest, item in inner.items()}
    return flat
