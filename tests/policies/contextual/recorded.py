"""One run's history as NumPy arrays, for a reference to be fed."""

import jax
import numpy as np

import jaxduel as jd


def recorded(env, policy, horizon, run=0, extra=()):
    names = ["arms", "ranks", "features", *extra]
    rollout = jd.rollout(env, policy, jd.run_key(11, run), horizon, record=names)
    traces = jax.device_get(rollout.traces)
    return {**traces, "features": traces["features"].astype(np.float64)}, rollout.policy_state
