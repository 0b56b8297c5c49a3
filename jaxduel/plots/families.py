"""A family is the settings of a grid that differ only in the parameters that a plot shows."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import xarray as xr

from jaxduel.core.messages import check_choice, listed
from jaxduel.store.parameters import dimension_of, dimensions, levels, value_text, values_of


def find_families(array: xr.DataArray, dim: str, names: Sequence[str]) -> dict[str, list[int]]:
    """The positions along `dim` of each family's members, by the family's label.

    Members differ only in the parameters `names`. Coordinates show neither the class nor an
    option that was fixed outside the grid, so members must also have the same stem: the label
    with those parameters taken out.
    """
    labels = array[dim].values.tolist()
    if not names:
        return {label: [position] for position, label in enumerate(labels)}
    others = [
        name for name, along in dimensions(array).items() if along == dim and name not in names
    ]
    values = {name: values_of(array, name) for name in (*names, *others)}
    groups: dict[tuple[str, tuple], dict[tuple, int]] = {}
    for position, label in enumerate(labels):
        point = tuple(values[name][position] for name in names)
        if None in point:
            continue
        rest = tuple(values[name][position] for name in others)
        stem = _stem(label, names, point)
        # If that family has this point already, the setting starts another, such as "A #2".
        free = next(each for each in _numbered(stem) if point not in groups.get((each, rest), {}))
        groups.setdefault((free, rest), {})[point] = position

    # A label leaves out a default model, so "MaxInP" belongs with "MaxInP(model=Logistic)".
    roots = [name.partition(".")[0] for name in names]
    for stem, rest in list(groups):
        bare = (_without(stem, roots), rest)
        if bare[0] != stem and bare in groups and not groups[bare].keys() & groups[stem, rest]:
            groups[stem, rest] |= groups.pop(bare)

    # A label also leaves out a default value. Name it if it tells this family from another.
    varying = [
        name for i, name in enumerate(others) if len(levels(rest[i] for _, rest in groups)) > 1
    ]
    named: dict[str, list[int]] = {}
    for (stem, rest), members in groups.items():
        omitted = [
            f"{name}={value_text(value)}"
            for name, value in zip(others, rest, strict=True)
            if name in varying and value is not None and _without(stem, _spellings([name])) == stem
        ]
        label = next(each for each in _numbered(", ".join([stem, *omitted])) if each not in named)
        named[label] = sorted(members.values())
    return named


def chosen_families(
    array: xr.DataArray, dim: str, names: Sequence[str], label: str | None
) -> dict[str, list[int]]:
    """Every family, or with a `label` the one that has it or has a member with it."""
    families = find_families(array, dim, names)
    if not families:
        raise ValueError(f"no {dim} has both {' and '.join(names)}: they are in different grids")
    if label is None:
        return families
    labels = array[dim].values.tolist()
    family_of = {name: name for name in families}
    family_of |= {labels[i]: name for name, members in families.items() for i in members}
    if label in labels and label not in family_of:
        raise ValueError(f"{dim} {label!r} is outside the grid")
    check_choice(dim, label, list(family_of))
    return {family_of[label]: families[family_of[label]]}


def one_family(
    array: xr.DataArray,
    dim: str,
    dims: Mapping[str, str],
    chosen: str | None,
    where: Mapping[str, Any],
) -> tuple[str, list[int]]:
    """The one family along `dim` that a heatmap draws. `dims` has its two parameters."""
    names = [name for name in dims if dims[name] == dim]
    families = chosen_families(array, dim, names, chosen)
    for name, wanted in where.items():
        if dimension_of(array, name) != dim:
            continue
        if name in dims:
            raise ValueError(f"where cannot fix {name}, which is an axis of the map")
        values = values_of(array, name)
        check_choice(name, wanted, levels(values[at[0]] for at in families.values()))
        families = {label: at for label, at in families.items() if values[at[0]] == wanted}

    for name, along in dimensions(array).items():
        if along == dim and name not in dims:
            values = values_of(array, name)
            remaining = levels(values[at[0]] for at in families.values())
            if len(remaining) > 1:
                raise ValueError(
                    f"{name} still varies, over {listed(remaining)}; "
                    f"fix it, as in where={ {name: remaining[0]}!r}"
                )
    if len(families) > 1:
        raise ValueError(f"{dim} still varies; choose with {dim}= from {listed(list(families))}")
    return next(iter(families.items()))


def _numbered(label: str) -> Iterator[str]:
    return (label if n == 1 else f"{label} #{n}" for n in itertools.count(1))


def _spellings(names: Sequence[str]) -> list[str]:
    """A label may spell model.ridge in full, or as ridge inside model=Logistic(...)."""
    return [*names, *(name.rpartition(".")[2] for name in names if "." in name)]


def _stem(label: str, names: Sequence[str], point: tuple) -> str:
    label = re.sub(r" #\d+$", "", label)
    stem = _without(label, _spellings(names))
    if stem and (stem != label or re.fullmatch(r"\w+(\(.*\))?", label)):
        return stem
    # The label is the user's own, such as "ours, η = 0.5", so blank out the value.
    for value in point:
        spellings = "|".join(map(re.escape, (str(value), value_text(value))))
        label = re.sub(rf"(?<![\w.])({spellings})(?![\w.])", "…", label, count=1)
    return label


def _without(label: str, options: Iterable[str]) -> str:
    """Without eta, MaxInP(eta=2, explore_rounds=5) is MaxInP(explore_rounds=5)."""
    for option in options:
        setting = rf"(?<![\w.]){re.escape(option)}=(?:\[[^=]*\]|(?:[^,()\s]|\([^()]*\))*)"
        label = re.sub(rf"\({setting}\)|, {setting}|{setting}(, )?", "", label, count=1).strip()
    return label
