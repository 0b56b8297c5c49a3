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
import jax.numpy as jnp
import jaxlib
import numpy as np
from jax.extend import core

from jaxduel.core.contract import Context, Environment, Feedback, Policy
from jaxduel.engine import play, sizing, tile

# Parameters of an operation that say where it came from, and not what it does.
_COSMETIC = frozenset({"name", "debug_info", "ctx_mesh"})
# A program repeats a few types thousands of times, and spelling one is slow.
_text = functools.cache(str)
_type_text = functools.lru_cache(maxsize=4096)(lambda aval: aval.str_short())


def versions() -> dict[str, Any]:
    """Of the libraries that trace a program."""
    return {"jaxduel": _our_version(), "jax": jax.__version__}


def writer() -> dict[str, Any]:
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

    Those are of the whole program, and of the two sides alone, to name the one that changed.
    """
    spec, key, t = job.spec, jax.ShapeDtypeStruct((2,), jnp.uint32), np.int32(0)
    arms = np.zeros(spec.subset_size, np.int32)
    features = None if spec.dim is None else jnp.zeros((spec.n_arms, spec.dim))

    def env_side(env: Environment, words: jax.Array, t: jax.Array, arms: jax.Array) -> Any:
        key = jax.random.wrap_key_data(words, impl="threefry2x32")
        state, context = env.observe(key, play.strongly_typed(env.init(key, spec)), t)
        return state, context, env.respond(key, state, arms), env.regret(state, arms)

    def policy_side(policy: Policy, words: jax.Array, context: Context, arms: jax.Array) -> Any:
        key = jax.random.wrap_key_data(words, impl="threefry2x32")
        state, chosen = policy.select(key, play.strongly_typed(policy.init(key, spec)), context)
        state = policy.update(state, context, arms, Feedback(arms))
        return state, chosen, policy.recommend(state, context)

    def other_methods(env: Environment, policy: Policy, words: jax.Array, arms: jax.Array) -> Any:
        run = play.start(env, policy, spec, jax.random.wrap_key_data(words, impl="threefry2x32"))
        return env.settle(run.env_state, arms), play.blank_traces(env, policy, spec, run)

    # These three functions are new in each call, so JAX has no earlier trace of them.
    env, policy = play.strongly_typed((job.env, job.policy))
    sides = {
        "env": _digest(jax.make_jaxpr(env_side)(env, key, t, arms)),
        "policy": _digest(jax.make_jaxpr(policy_side)(policy, key, Context(t, features), arms)),
    }
    code = _digest([sides, jax.make_jaxpr(other_methods)(env, policy, key, arms)])
    return code, {"program": _digest(tile.traced_programs(job._replace(code=code))), **sides}


def program_digest(function: Callable[..., Any], *args: Any) -> str:
    return _digest(jax.make_jaxpr(function)(*args))


def array_digest(array: Any) -> str:
    if jax.dtypes.issubdtype(getattr(array, "dtype", float), jax.dtypes.prng_key):
        array = jax.random.key_data(array)
    array = np.asarray(array)
    content = hashlib.sha256(f"{_text(array.dtype)}{array.shape}".encode())
    content.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return content.hexdigest()


def _digest(value: Any) -> str:
    return hashlib.sha256(" ".join(_words(value)).encode()).hexdigest()[:32]


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, core.ClosedJaxpr | core.Jaxpr):
        yield from map(array_digest, getattr(value, "consts", ()))
        yield from _program_words(getattr(value, "jaxpr", value))
    elif isinstance(value, Mapping):
        yield from _words([(name, value[name]) for name in sorted(value) if name not in _COSMETIC])
    elif isinstance(value, tuple | list):
        yield "("
        for item in value:
            yield from _words(item)
        yield ")"
    elif isinstance(value, set | frozenset):
        yield from sorted(map(_digest, value))
    elif isinstance(value, np.ndarray | jax.Array):
        yield array_digest(value)
    elif callable(value):  # a derivative rule or a callback, whose text holds its path
        yield type(value).__name__
    else:
        yield re.sub(r" at 0x[0-9a-fA-F]+", "", str(value))


def _program_words(jaxpr: Any) -> Iterator[str]:
    numbers: dict[Any, int] = {}

    def operand(atom: Any) -> str:
        if isinstance(atom, core.Literal):
            return array_digest(atom.val)
        return f"{numbers.setdefault(atom, len(numbers))}:{_type_text(atom.aval)}"

    yield "{"
    yield from map(operand, (*jaxpr.constvars, *jaxpr.invars))
    for step in jaxpr.eqns:
        yield step.primitive.name
        yield from _words(step.params)
        yield from map(operand, (*step.invars, *step.outvars))
    yield from map(operand, jaxpr.outvars)
    yield "}"
