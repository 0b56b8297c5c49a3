"""The rules for a policy."""

from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxduel.core.checks import check_instance
from jaxduel.core.contract import Context, Feedback, Policy, Spec
from jaxduel.engine.round import Run, ScriptedEnvironment, in_range, play_round, start_run
from jaxduel.testing import cases
from jaxduel.testing.cases import KEY, LANES
from jaxduel.testing.subject import Subject, finite_at_start, finite_leaves

_N_LANES = cases.WEIGHT_ZERO  # every case before that one, which is for models


class _Seen(NamedTuple):
    init: Any
    select: Any
    update: Any
    recommend: Any


def check_policy(policy: Policy, spec: Spec | None = None) -> None:
    """Raises AssertionError, naming the method and the rule, if `policy` breaks the contract.

    Plays up to 64 rounds on awkward data: duplicate and all-zero features, ties, and, whatever
    `select` chose, one pair only or only self-duels. It does not judge regret. `absorb` is traced
    and not run.

    Args:
        policy: The policy, with the hyper-parameters to check.
        spec: A small problem to check it on. By default, each of four that `init` accepts:
            without features, with fixed ones, with fresh ones, and with three arms a query.
    """
    check_instance("policy", policy, Policy)
    for subject, tried in cases.accepted(policy, spec):
        _check_shapes(subject, tried)
        _check_values(subject, tried)


def _check_shapes(subject: Subject, spec: Spec) -> None:
    context, slots = cases.blank_context(spec), cases.blank_slots(spec)
    state = subject.trace("init", KEY, spec)
    arms = subject.trace_step("select", state, KEY, state, context)
    subject.check_array("select", "the arms", arms, int, slots.shape)
    updated = subject.trace("update", state, context, slots, Feedback(slots))
    subject.check_same_state("update", state, updated)
    subject.check_array("recommend", "the arm", subject.trace("recommend", state, context), int, ())
    subject.check_diagnostics(state)
    if hasattr(subject.node, "absorb"):
        _check_absorb(subject, state, context, slots)


def _check_absorb(subject: Subject, state: Any, context: Context, slots: Any) -> None:
    try:
        absorbed = subject.trace("absorb", state, context, slots, Feedback(slots))
    except AssertionError as failure:
        if isinstance(failure.__cause__, NotImplementedError):
            return
        raise
    subject.check_same_state("absorb", state, absorbed)


def _check_values(subject: Subject, spec: Spec) -> None:
    script = cases.script(spec, _N_LANES)
    keys = cases.lane_keys(_N_LANES)
    seen = subject.run(partial(_trial, subject, spec), script, keys)
    arms, finite = seen.select
    subject.check_finite(init=seen.init, select=finite, update=seen.update)
    for method, chosen in (("select", arms), ("recommend", seen.recommend)):
        detail = f"an arm is outside 0 to {spec.n_arms - 1}"
        subject.require_always(in_range(spec, chosen), method, "valid arms", detail)


def _trial(
    subject: Subject, spec: Spec, policy: Policy, script: cases.Script, key_data: jax.Array
) -> _Seen:
    blamed = subject.blamed(policy)

    def play_lane(run: Run, now: cases.Script, is_scripted: jax.Array) -> tuple[Run, Any]:
        def select(*args: Any) -> tuple[Any, jax.Array]:
            state, chosen = blamed.select(*args)
            # An arm out of range is never overruled, so that the check sees it.
            is_overruled = is_scripted & jnp.all(in_range(spec, chosen))
            return state, jnp.where(is_overruled, now.arms, chosen)

        overruled: Any = SimpleNamespace(select=select, update=blamed.update)
        best = blamed.recommend(run.policy_state, Context(now.t, now.features))
        env = ScriptedEnvironment(spec, now.features, now.utilities)
        run, played = play_round(env, overruled, spec, run, now.t)
        return run, (played.arms, played.selected_state, best)

    def play_lanes(runs: Run, now: cases.Script) -> tuple[Run, Any]:
        is_scripted = jnp.arange(_N_LANES) >= cases.ONE_PAIR
        runs, (arms, selected, best) = jax.vmap(play_lane, (0, LANES, 0))(runs, now, is_scripted)
        select = (arms, finite_leaves(selected, initial))
        return runs, (select, finite_leaves(runs.policy_state, initial), best)

    start = partial(start_run, ScriptedEnvironment(spec, None, None), blamed, spec)
    runs = jax.vmap(start)(cases.as_keys(key_data))
    initial = runs.policy_state
    return _Seen(finite_at_start(initial), *jax.lax.scan(play_lanes, runs, script)[1])
