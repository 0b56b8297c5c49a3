"""From the arguments of `simulate` to checked jobs, one for each environment and policy."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxduel.core.checks import check_integer
from jaxduel.core.contract import Environment, Policy
from jaxduel.core.messages import check_choice
from jaxduel.engine import sizing
from jaxduel.engine.fingerprint import fingerprints
from jaxduel.engine.survey import by_program, checked_record, survey_group
from jaxduel.engine.tile import Job
from jaxduel.store import manifest
from jaxduel.store.memory import check_results_fit

MAX_JOBS = 1_000_000
_N_CHECKPOINTS = 200


class Plan(NamedTuple):
    jobs: list[Job]  # every policy on the first environment, then on the second, and so on
    programs: list[list[int]]  # the numbers of the jobs that share each compiled program
    manifest: manifest.Manifest  # its jobs are in the same order
    bytes_a_tile: int  # an estimate, for the largest


def make_plan(
    envs: Mapping[str, Environment],
    policies: Mapping[str, Policy],
    asked: manifest.Manifest,
    stored: manifest.Manifest | None,
    tile_size: int | None,
) -> Plan:
    """Completes the manifest `asked` with its jobs.

    A job that is `stored` keeps its tile size, unless `tile_size` asks for another.
    """
    rounds, n_jobs = np.array(asked["checkpoints"]), len(envs) * len(policies)
    curve_bytes = len(rounds) * np.dtype(asked["dtype"]).itemsize
    check_results_fit(n_jobs * asked["n_seeds"] * (2 * curve_bytes + 1))
    if n_jobs > MAX_JOBS:
        raise ValueError(f"{n_jobs:,} pairs of env and policy are past the limit of {MAX_JOBS:,}")
    specs = [(env, env.spec(asked["horizon"])) for env in envs.values()]
    pairs = [(env, policy, spec) for env, spec in specs for policy in policies.values()]
    programs = by_program(pairs)
    surveys = [survey_group([pairs[number] for number in program]) for program in programs]
    offered = list(dict.fromkeys(name for survey in surveys for name in survey.traces))
    record = tuple(sorted(checked_record(asked["record"], offered)))

    labels = list(itertools.product(envs, policies))
    stored_jobs = manifest.jobs_by_labels(stored) if stored else {}
    jobs, entries, bytes_a_tile = {}, {}, 1
    for program, survey in zip(programs, surveys, strict=True):
        bytes_a_run = sizing.run_bytes(survey, pairs[program[0]][2], record)
        usual = tile_size or sizing.default_tile_size(bytes_a_run)
        traces = {
            name: {"shape": list(trace.shape), "dtype": trace.dtype.name}
            for name, trace in survey.traces.items()
            if name in record
        }
        for number in program:
            env, policy = labels[number]
            size = int(tile_size or stored_jobs.get((env, policy), {}).get("tile_size", usual))
            if number == program[0] or size != usual:
                sizing.check_tile_fits(size, bytes_a_run, policy)
            bytes_a_tile = max(bytes_a_tile, size * bytes_a_run)
            jobs[number] = Job(*pairs[number], asked["seed"], rounds, record, size)
            entries[number] = {"env": env, "policy": policy, "tile_size": size, "traces": traces}

    numbers = range(n_jobs)
    described = asked | {"record": list(record), "jobs": [entries[number] for number in numbers]}
    return Plan([jobs[number] for number in numbers], programs, described, bytes_a_tile)


def identify_jobs(plan: Plan) -> None:
    """Gives each job of the manifest an id, a digest of all that decides its runs.

    Its files go under that id, so runs of different experiments can never mix. Each job gets its
    `code` too, so that the program that runs is the one that the id stands for.
    """
    described = plan.manifest
    shared = manifest.digest([described[name] for name in ("seed", "checkpoints", "record")])
    pairs = list(itertools.product(described["envs"], described["policies"]))
    for program in plan.programs:
        by_size: dict[int, tuple[str, dict[str, str]]] = {}
        for number in program:
            job, (env, policy) = plan.jobs[number], pairs[number]
            if job.tile_size not in by_size:
                by_size[job.tile_size] = fingerprints(job)
            code, prints = by_size[job.tile_size]
            plan.jobs[number] = job._replace(code=code)
            job_id = manifest.digest(shared, env["options"], policy["options"], prints)
            described["jobs"][number].update(id=job_id, fingerprints=prints)


def checkpoint_rounds(checkpoints: str | Sequence[int], horizon: int) -> np.ndarray:
    """Rising numbers of rounds played, of which the last is the horizon."""
    if isinstance(checkpoints, str):
        check_choice("checkpoints", checkpoints, ("linear", "log"))
        if checkpoints == "linear":
            rounds = np.ceil(np.arange(1, _N_CHECKPOINTS + 1) * horizon / _N_CHECKPOINTS)
        else:
            rounds = np.round(np.geomspace(1, horizon, _N_CHECKPOINTS))
    elif np.ndim(checkpoints) == 1:
        for checkpoint in checkpoints:
            check_integer("a checkpoint", checkpoint, at_least=1)
            if checkpoint > horizon:
                raise ValueError(f"checkpoint {checkpoint} is past the horizon of {horizon}")
        rounds = np.asarray(checkpoints)
    else:
        raise ValueError(
            f"checkpoints must be 'linear', 'log' or a list of rounds, got {checkpoints!r}"
        )
    return np.unique(np.append(rounds, horizon).astype(np.int64))
