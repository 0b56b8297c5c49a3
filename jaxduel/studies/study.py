"""Finds study files, and reads one as a sweep with readings, panels and claims."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jaxduel.config.sweep_file import (
    Sweep,
    Table,
    check_keys,
    get,
    get_list,
    inside,
    read_sweep,
    whole,
)
from jaxduel.core.checks import check_integer
from jaxduel.core.messages import check_choice
from jaxduel.studies.panels import Panel
from jaxduel.studies.readings import Reading, read_readings

_COMMON_KEYS = ("says", "check", "policies", "panels", "at", "readings")
_KEYS = {
    "below": ("others", "min_panels"),
    "rises": ("divided_by", "minus", "along", "min_panels"),
    "falls": ("divided_by", "minus", "along", "min_panels"),
    "ratio": ("divided_by", "within", "min_panels"),
    "exponent": ("divided_by", "within", "min_panels"),
}


class Claim(NamedTuple):
    """A claim, on the panels of one reading."""

    says: str
    reading: str
    check: str
    policies: list[str]
    others: list[str]  # what each policy's regret is set against; may be empty
    divide: bool  # by the others' regret, or else subtract it
    panels: list[tuple[Panel, list[int]]]  # each with the indices of its swept values that count
    across_panels: bool
    within: tuple[float, float]  # where the measured figure must lie
    min_panels: int | None  # None for all


def read_claim(table: Table, readings: list[Reading]) -> list[Claim]:
    """The claim under each reading that it covers."""
    check_keys(table, dict.fromkeys(sum(_KEYS.values(), _COMMON_KEYS)))
    if not readings[0].name:
        for name in get_list(table, "readings", str, []):
            raise ValueError(f"reading {name!r} is unknown, as the study has no [[readings]]")
        return [_under(readings[0], table)]
    by_name, claims = {reading.name: reading for reading in readings}, []
    for name in dict.fromkeys(get_list(table, "readings", str, list(by_name))):
        check_choice("reading", name, by_name)
        with inside(f"with {name}"):
            claims.append(_under(by_name[name], table))
    return claims


def _under(reading: Reading, table: Table) -> Claim:
    check = get(table, "check", str).lower()
    check_choice("check", check, _KEYS)
    for key in table:
        if key not in _COMMON_KEYS + _KEYS[check]:
            raise ValueError(f"{check!r} takes no {key}; its keys are {', '.join(_KEYS[check])}")
    if "divided_by" in table and "minus" in table:
        raise ValueError("give divided_by or minus, not both")
    against = "others" if check == "below" else "minus" if "minus" in table else "divided_by"
    along = get(table, "along", str, "sweep").lower()
    check_choice("along", along, ("sweep", "panels"))

    by_label = {panel.label: panel for panel in reading.panels}
    labels = list(dict.fromkeys(get_list(table, "panels", str, list(by_label))))
    for label in labels:
        check_choice("panel", label, by_label)
    claim = Claim(
        says=get(table, "says", str),
        reading=reading.name,
        check=check,
        policies=get_list(table, "policies", str),
        others=get_list(table, against, str, ... if check == "below" else []),
        divide=against == "divided_by",
        panels=[(by_label[label], _points(table, by_label[label])) for label in labels],
        across_panels=along == "panels",
        within=_band(table, check),
        min_panels=whole(table.get("min_panels")),
    )
    _check_answerable(claim)
    return claim


def _points(table: Table, panel: Panel) -> list[int]:
    """The indices of the swept values that count. Against rounds, that is the last checkpoint."""
    values = panel.x if panel.symbol else []
    chosen = get_list(table, "at", object, values)
    for value in chosen:
        if value not in values:
            raise ValueError(f"at={value!r} is not a swept value of {panel.label!r}: {values}")
    return [index for index, value in enumerate(values) if value in chosen] or [-1]


def _band(table: Table, check: str) -> tuple[float, float]:
    if "within" not in _KEYS[check]:
        return (0, math.inf) if check == "rises" else (-math.inf, 0)
    band = get(table, "within", list)
    if len(band) != 2 or {*map(type, band)} - {int, float} or not band[0] < band[1]:
        raise ValueError(f"within must be [low, high], such as [0.5, 2] or [2, inf], got {band}")
    return band[0], band[1]


def _check_answerable(claim: Claim) -> None:
    """Refuses a claim that the study's runs could not settle."""
    if both := set(claim.policies) & set(claim.others):
        raise ValueError(f"it sets {min(both)!r} against itself")
    pointwise = claim.check == "below" or (claim.check == "ratio" and claim.others)
    for panel, points in claim.panels:
        with inside(f"panel {panel.label!r}"):
            for policy in claim.policies + claim.others:
                check_choice("policy", policy, panel.cases)
            if claim.across_panels and len(points) > 1:
                raise ValueError('along = "panels" needs one swept value; choose it with at')
            if not (claim.across_panels or pointwise) and len(points) < 2:
                raise ValueError(f"{claim.check!r} needs x, swept over at least two values")
            if claim.check == "exponent" and panel.x[points[0]] <= 0:
                raise ValueError("an exponent needs swept values above 0; choose them with at")
    if claim.across_panels and (len(claim.panels) < 2 or claim.min_panels is not None):
        raise ValueError('along = "panels" needs at least two panels, and takes no min_panels')
    if claim.min_panels is not None:
        check_integer("min_panels", claim.min_panels, at_least=1, at_most=len(claim.panels))


class Study(NamedTuple):
    name: str  # the file's, without .toml
    title: str
    sweep: Sweep  # as written, before a reading changes it
    readings: list[Reading]
    claims: list[list[Claim]]  # each under the readings that it covers
    logx: bool
    logy: bool

    @property
    def panels(self) -> list[Panel]:
        return [panel for reading in self.readings for panel in reading.panels]


def shipped() -> dict[str, list[Path]]:
    """Our files by name. The part of a name before its first dash names all of that paper."""
    paths = sorted(Path(__file__).parent.glob("*.toml"))
    papers: dict[str, list[Path]] = {}
    for path in paths:
        papers.setdefault(path.stem.partition("-")[0], []).append(path)
    return {path.stem: [path] for path in paths} | papers


def find(names: Sequence[str]) -> list[Path]:
    """The files that these names and paths stand for, once each. No names stand for all of ours."""
    ours, paths = shipped(), []
    for name in names or ours:
        if name.lower() in ours:
            paths += ours[name.lower()]
        elif Path(name).is_file() or Path(name).suffix.lower() == ".toml":
            paths.append(Path(name))
        else:
            check_choice("study", name, ours)
    paths = list({path.resolve(): path for path in paths}.values())
    stems = [path.stem.lower() for path in paths]
    for path, stem in zip(paths, stems, strict=True):
        if stems.count(stem) > 1:
            raise ValueError(f"two studies are named {path.stem!r}, and would share their figures")
    return paths


def load(path: Path, *, n_seeds: int | None = None) -> Study:
    """Reads, checks and builds everything, and runs nothing. `n_seeds` overrides the file's."""
    sweep = read_sweep(path)
    with inside(path):
        readings, claims = read_readings(path, sweep, n_seeds), []
        logx, logy = (get(sweep.file, key, bool, False) for key in ("logx", "logy"))
        if logx and (least := min(p.x[0] for each in readings for p in each.panels)) <= 0:
            raise ValueError(f"logx needs swept values above 0, got {least}")
        for number, table in enumerate(get_list(sweep.file, "claims", dict, []), 1):
            with inside(f"claim {number}"):
                claims.append(read_claim(table, readings))
        title = get(sweep.file, "title", str, path.stem)
    return Study(path.stem, title, sweep, readings, claims, logx, logy)
