"""A family is the settings of a grid that differ only in the parameters that a plot shows."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import xarray as xr

from jaxduel.core.choices import check_among
from jaxduel.results.parameters import dimensions, levels, value_text, values_of


def find_families(array: xr.DataArray, dim: str, names: Sequence[str]) -> dict[str, list[int]]:
    """Positions along `dim` that differ only in `names`, by the family's label.

    Coordinates do not tell one class from another, nor hold options fixed outside the grid,
    so the labels, less these parameters, must agree too.
    """
    labels = array[dim].values.tolist()
    if not names:
        return {label: [position] for position, label in enumerate(labels)}
    others = [name for name, home in dimensions(array).items() if home == dim and name not in names]
    values = {name: values_of(array, name) for name in (*names, *others)}
    groups: dict[tuple[str, tuple], dict[tuple, int]] = {}
    for position, label in enumerate(labels):
        point = tuple(values[name][position] for name in names)
        if None in point:
            continue
        rest = tuple(values[name][position] for name in others)
        stem = _stem(label, names, point)
        free = next(each for each in _numbered(stem) if point not in groups.get((each, rest), {}))
        groups.setdefault((free, rest), {})[point] = position

    # A label omits a nested option that is all defaults: "MaxInP" among "MaxInP(model=...)".
    roots = [name.partition(".")[0] for name in names]
    for stem, rest in list(groups):
        bare = (_without(stem, roots), rest)
        if bare[0] != stem and bare in groups and not groups[bare].keys() & groups[stem, rest]:
            groups[stem, rest] |= groups.pop(bare)

    # A label also omits a default value, which is worth naming where other families differ.
    varying = [
        name for i, name in enumerate(others) if len(levels(rest[i] for _, rest in groups)) > 1
    ]
    named: dict[str, list[int]] = {}
    for (stem, rest), members in groups.items():
        unsaid = [
            f"{name}={value_text(value)}"
            for name, value in zip(others, rest, strict=True)
            if name in varying and value is not None and _without(stem, _spellings([name])) == stem
        ]
        label = next(each for each in _numbered(", ".join([stem, *unsaid])) if each not in named)
        named[label] = sorted(members.values())
    return named


def family_named(array: xr.DataArray, dim: str, known: dict[str, list[int]], label: str) -> str:
    """The family that has this label, or a member with it."""
    labels = array[dim].values.tolist()
    homes = {name: name for name in known}
    homes |= {labels[i]: name for name, members in known.items() for i in members}
    if label in labels and label not in homes:
        raise ValueError(f"{dim} {label!r} is outside the grid")
    check_among(dim, label, list(homes))
    return homes[label]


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
    # A label of the user's own, such as "ours, η = 0.5".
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
