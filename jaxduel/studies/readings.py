"""A study's readings: each is its sweep with some options changed, and they share equal runs."""

import re
from pathlib import Path
from typing import NamedTuple

from jaxduel.config.recipe import entries
from jaxduel.config.sweep_file import (
    Sweep,
    Table,
    built_sweep,
    changed_table,
    check_keys,
    get,
    get_list,
    inside,
)
from jaxduel.core.checks import check_integer
from jaxduel.core.messages import check_choice
from jaxduel.store.manifest import digest
from jaxduel.studies.panels import Case, Panel, read_panels

_KINDS = ("envs", "policies")
_LONGEST_FOLDER = 60


class Reading(NamedTuple):
    name: str  # empty in a study without readings, which has just this one
    panels: list[Panel]
    sweep: Sweep | None  # what no earlier reading plays, if anything

    @property
    def folder(self) -> str:
        """Where its runs go, inside the study's folder."""
        words = re.findall(r"\w+", self.name.lower())
        return "-".join(["reading", *words])[:_LONGEST_FOLDER] if self.name else ""


def read_readings(path: Path, sweep: Sweep, n_seeds: int | None) -> list[Reading]:
    """The readings of the file that `sweep` is from. `n_seeds` overrides the file's and theirs."""
    readings: dict[str, Reading] = {}  # by folder
    played: dict[str, Case] = {}
    for number, table in enumerate(get_list(sweep.file, "readings", dict, []), 1):
        with inside(f"reading {number}"):
            check_keys(table, ("name", *_KINDS, "together", "n_seeds"))
            if not (name := get(table, "name", str).strip()):
                raise ValueError("its name is empty")
            own = built_sweep(_changed_file(sweep.file, table), path)
            reading = _sharing(name, own, _panels(own, name, n_seeds), played)
            if (other := readings.setdefault(reading.folder, reading)) is not reading:
                raise ValueError(f"{name!r} and {other.name!r} would share a folder; rename one")
    return list(readings.values()) or [Reading("", _panels(sweep, "", n_seeds), sweep)]


def _panels(sweep: Sweep, reading: str, n_seeds: int | None) -> list[Panel]:
    if n_seeds is not None:
        sweep.options["n_seeds"] = n_seeds
    check_integer("n_seeds", sweep.options["n_seeds"], at_least=2)
    return read_panels(sweep, reading)


def _changed_file(file: Table, reading: Table) -> Table:
    changed = file | {key: reading[key] for key in ("together", "n_seeds") if key in reading}
    for kind in _KINDS:
        labels = [str(table.get("label", table["name"])) for table in file[kind]]
        for change in get_list(reading, kind, dict, []):
            chosen = get_list(change, "label", str, labels)
            for label in chosen:
                check_choice(f"in {kind}, the label", label, dict.fromkeys(labels))
            options = {key: value for key, value in change.items() if key != "label"}
            changed[kind] = [
                changed_table(table, options) if label in chosen else table
                for label, table in zip(labels, changed[kind], strict=True)
            ]
    return changed


def _sharing(name: str, sweep: Sweep, panels: list[Panel], played: dict[str, Case]) -> Reading:
    """Takes the cases that earlier readings have `played` from them, and adds the rest there."""
    own: dict[str, Case] = {}
    for cases in (cases for panel in panels for cases in panel.cases.values()):
        for index, case in enumerate(cases):
            nodes = case.env.node, case.policy.node
            options = [(repr(type(node)), entries({"": node})[0]["options"]) for node in nodes]
            key = digest(options, case.horizon, sweep.options["n_seeds"])
            cases[index] = played.get(key) or own.setdefault(key, case)
    played |= own
    if not own:
        return Reading(name, panels, None)
    envs, policies = {c.env.label for c in own.values()}, {c.policy.label for c in own.values()}
    rest = sweep._replace(
        env_settings=[each for each in sweep.env_settings if each.label in envs],
        policy_settings=[each for each in sweep.policy_settings if each.label in policies],
    )
    # Where options move with the horizon, a horizon could be left with nothing to play.
    is_playable = all(each.envs and each.policies for each in map(rest.at, rest.horizons))
    return Reading(name, panels, rest if is_playable else sweep)
