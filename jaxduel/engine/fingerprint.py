"""Digests of what code computes, the same in every process.

They are taken from traced programs, so comments, names, paths and line numbers do not count, and
every helper that is called and every constant that is closed over does.
"""

import functools
import hashlib
import importlib.metadata
import platform
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import jaxlib
import numpy as np
from jax.extend import core

from jaxduel.core.checks import as_numpy
from jaxduel.core.contract import Environment, Policy
from jaxduel.engine import sizing, tile
from jaxduel.engine.round import (
    ScriptedEnvironment,
    ScriptedPolicy,
    blank_traces,
    play_round,
    run_key,
    simple_regret,
    start_run,
    strongly_typed,
)

# Parameters of an operation that say where it came from, and not what it does.
_COSMETIC = frozenset({"name", "debug_info", "ctx_mesh"})
# A program repeats a few types thousands of times, and spelling one is slow.
_text = functools.cache(str)
_type_text = functools.lru_cache(maxsize=4096)(lambda aval: aval.str_short())


def versions() -> dict[str, Any]:
    """The versions of the libraries that trace a program."""
    return {"jaxduel": _our_version(), "jax": jax.__version__}


def writer() -> dict[str, Any]:
    """What a manifest says of the machine that added runs."""
    return {
        **versions(),
        "jaxlib": jaxlib.__version__,
        "numpy": np.__version__,
        "python": platform.python_version(),
        "device": f"{sizing.devices()[0].device_kind} ({platform.machine()})",
    }


@functools.cache
def _our_version() -> str | None:
    try:
        return importlib.metadata.version("jaxduel")
    except importlib.metadata.PackageNotFoundError:
        return None


def fingerprints(job: tile.Job) -> tuple[str, dict[str, str]]:
    """The job's `code` as it is now, and the fingerprints that a manifest keeps.

    There is one of the whole program, and one each of the environment and the policy, so that a
    message can say which of them changed.
    """
    spec, t = job.spec, np.int32(0)
    key = jax.eval_shape(run_key, 0, 0)
    features = None if spec.dim is None else np.zeros((spec.n_arms, spec.dim))

    def first_round(env: Environment, policy: Policy, key: jax.Array, t: jax.Array) -> Any:
        run, played = play_round(env, policy, spec, start_run(env, policy, spec, key), t)
        return run, played, simple_regret(env, policy, spec, run, t)

    def traces(env: Environment, policy: Policy, key: jax.Array) -> Any:
        return blank_traces(env, policy, spec, start_run(env, policy, spec, key))

    # Those two functions are new in each call, so JAX has no earlier trace of them.
    env, policy, no_env, no_policy = strongly_typed(
        (
            job.env,
            job.policy,
            ScriptedEnvironment(spec, features, np.zeros(spec.n_arms)),
            ScriptedPolicy(np.zeros(spec.subset_size, np.int32)),
        )
    )
    sides = {
        "env": program_digest(first_round, env, no_policy, key, t),
        "policy": program_digest(first_round, no_env, policy, key, t),
    }
    code = _digest([sides, program_digest(traces, env, policy, key)])
    return code, {"program": _digest(tile.traced_programs(job._replace(code=code))), **sides}


def program_digest(function: Callable[..., Any], *args: Any) -> str:
    return _digest(jax.make_jaxpr(function)(*args))


def array_digest(array: Any) -> str:
    array = as_numpy(array)
    content = hashlib.sha256(f"{_text(array.dtype)}{array.shape}".encode())
    content.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return content.hexdigest()


def _digest(value: Any) -> str:
    return hashlib.sha256(" ".join(_tokens(value)).encode()).hexdigest()[:32]


def _tokens(value: Any) -> Iterator[str]:
    if isinstance(value, core.ClosedJaxpr | core.Jaxpr):
        yield from map(array_digest, getattr(value, "consts", ()))
        yield from _program_tokens(getattr(value, "jaxpr", value))
    elif isinstance(value, Mapping):
        yield from _tokens([(name, value[name]) for name in sorted(value) if name not in _COSMETIC])
    elif isinstance(value, tuple | list):
        yield "("
        for item in value:
            yield from _tokens(item)
        yield ")"
    elif isinstance(value, set | frozenset):
        yield from sorted(map(_digest, value))
    elif isinstance(value, np.ndarray | jax.Array):
        yield array_digest(value)
    elif callable(value):  # a derivative rule or a callback, whose text holds its path
        yield type(value).__name__
    else:
        yield re.sub(r" at 0x[0-9a-fA-F]+", "", str(value))


def _program_tokens(jaxpr: Any) -> Iterator[str]:
    numbers: dict[Any, int] = {}

    def operand(atom: Any) -> str:
        if isinstance(atom, core.Literal):
            return array_digest(atom.val)
        return f"{numbers.setdefault(atom, len(numbers))}:{_type_text(atom.aval)}"

    yield "{"
    yield from map(operand, (*jaxpr.constvars, *jaxpr.invars))
    for step in jaxpr.eqns:
        yield step.primitive.name
        yield from _tokens(step.params)
        yield from map(operand, (*step.invars, *step.outvars))
    yield from map(operand, jaxpr.outvars)
    yield "}"
