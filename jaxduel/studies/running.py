"""Runs studies: each distinct case once, in as few calls to `simulate` as possible."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from jaxduel.core.contract import Environment, Policy
from jaxduel.engine.survey import survey
from jaxduel.simulation import simulate
from jaxduel.studies.panels import Case, Panel, Schedule, identity
from jaxduel.studies.study import Study
from jaxduel.studies.tables import inside
from jaxduel.studies.verdicts import Regrets

_Curves = dict[Hashable, np.ndarray]  # by the identity of a case: [seed, checkpoint]


def run(studies: Sequence[Study]) -> list[Regrets]:
    """Each study's regrets. A policy that cannot run somewhere is refused before any has run."""
    distinct: dict[Hashable, tuple[str, Case]] = {}
    for place, case in _cases(studies):
        distinct.setdefault(identity(case), (place, case))
    for place, (env, policy, schedule) in distinct.values():
        with inside(place):
            survey(env, policy, env.spec(schedule.horizon))

    curves: _Curves = {}
    for envs, policies, schedule in _batches(list(distinct.values())):
        regret = simulate(envs, policies, **schedule._asdict()).regret.values
        for env, rows in zip(envs.values(), regret, strict=True):
            for policy, runs in zip(policies, rows, strict=True):
                curves[identity(Case(env, policy, schedule))] = runs
    return [{panel.label: _gather(panel, curves) for panel in study.panels} for study in studies]


def _cases(studies: Sequence[Study]) -> Iterator[tuple[str, Case]]:
    for study in studies:
        for panel in study.panels:
            for row in panel.cases.values():
                yield from ((f"{study.name} ({panel.point(i)})", c) for i, c in enumerate(row))


def _batches(
    cases: list[tuple[str, Case]],
) -> list[tuple[dict[str, Environment], list[Policy], Schedule]]:
    """`simulate` plays every policy on every environment, so a batch shares its policies."""
    problems: dict[Hashable, tuple[str, Case, list[Policy]]] = {}
    for place, case in cases:
        key = identity(case.env), case.schedule
        problems.setdefault(key, (place, case, []))[2].append(case.policy)
    batches: dict[Hashable, tuple[dict[str, Environment], list[Policy], Schedule]] = {}
    for place, (env, _, schedule), policies in problems.values():
        key = frozenset(map(identity, policies)), schedule
        batches.setdefault(key, ({}, policies, schedule))[0][place] = env
    return list(batches.values())


def _gather(panel: Panel, curves: _Curves) -> dict[str, np.ndarray]:
    rows = {name: [curves[identity(case)] for case in row] for name, row in panel.cases.items()}
    if panel.sweep is None:
        return {name: row[0] for name, row in rows.items()}
    return {name: np.stack([runs[:, -1] for runs in row], axis=1) for name, row in rows.items()}
