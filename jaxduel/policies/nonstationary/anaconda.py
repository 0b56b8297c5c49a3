"""ANACONDA: Adaptive Non-stationary CONDorcet Dueling Algorithm."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxduel.core.contract import Context, Feedback, Spec
from jaxduel.policies.nonstationary.replays import Episode, GapSums, ReplayPolicy, Threshold


class AnacondaState(NamedTuple):
    spec: Spec
    episode: Episode
    gap_sums: GapSums  # gap a·K + b is δ̂(a, b)
    net_wins: jax.Array  # [K], wins less losses in this episode; only `recommend` reads it


class Anaconda(ReplayPolicy):
    """Eliminates arms, replays them all at random times, and restarts when none is left.

    Both arms are drawn independently and uniformly from the active set A_t. With o_t = 1 if the
    first wins, ½ for a tie and 0 otherwise, every ordered pair of different arms gets estimate (1),
    and arm a is eliminated by an interval s1 < s2 on which some other arm a' meets rule (2):

        δ̂_t(a, b) = |A_t|²·1{a_t = a, b_t = b}·o_t − ½      (1)
        Σ δ̂_t(a', a) > C·ln T·K·√((s2 − s1) ∨ K²)           (2)

    In round s of an episode that began in round t_ℓ, a replay of length m = 2, 4, …, 2^⌈log₂T⌉
    starts with probability `replay_rate`/√(m·(s − t_ℓ)). It takes all arms back, and tests only
    intervals inside itself. It plays m + 1 rounds, and may end after the replay that it interrupts.
    A new episode begins once every arm has been eliminated in this one, so A_t is never empty.

    Assumes fixed arms and a Condorcet winner in each round, and ignores features.

    Algorithms 1 and 2 of Kleine Buening and Saha, "ANACONDA: An Improved Dynamic Regret Algorithm
    for Adaptive Non-Stationary Dueling Bandits" (2023), as their poster lists them. There, line 5
    of Algorithm 2 counts the round just played; in the paper it does so one round later. The poster
    has no ties, lets a' be a itself, and gives no base for its logarithms and no value for C.
    The defaults are ours: `c=1, replay_rate=1` plays almost uniformly at practical horizons.

    Attributes:
        c: C; 1.15 / ln T by default. A `c` below 1 / ln T is refused, since one lucky win would
            eliminate an arm. A traced one cannot be checked, and is raised to 1 / ln T.
        replay_rate: Multiplies the probability of every replay; 0 turns replays off.
        max_starts: How many starts s1 each pair keeps, in 8 bytes each; by default about 4·log₂T,
            thinned geometrically with age. A dropped start can delay an elimination, and never
            causes one. `max_starts=horizon` drops none.
    """

    def init(self, key: jax.Array, spec: Spec) -> AnacondaState:
        self._check_spec(spec)
        episode = Episode.first(spec)
        gap_sums = self._no_sums(spec.n_arms**2, spec)
        return AnacondaState(spec, episode, gap_sums, jnp.zeros(spec.n_arms, jnp.int32))

    def select(
        self, key: jax.Array, state: AnacondaState, context: Context
    ) -> tuple[AnacondaState, jax.Array]:
        t = context.t
        episode = state.episode.restart_if_no_good_arm(t)  # Algorithm 1, lines 3 to 5
        episode = episode.start_replays(key, t, self.replay_rate)  # Algorithm 2, lines 8 and 9
        episode = episode.update_active_set(t)  # Algorithm 2, lines 2, 3, 6 and 10
        arms = episode.draw_two_active_arms(key)  # Algorithm 2, line 4
        return state._replace(episode=episode), arms

    def update(
        self, state: AnacondaState, context: Context, arms: jax.Array, feedback: Feedback
    ) -> AnacondaState:
        spec, episode, gap_sums, _ = state
        k, t, (a, b), outcome = spec.n_arms, context.t, arms, feedback.first_score
        weight = episode.n_active**2 * (a != b)  # estimate (1); no arm eliminates itself
        threshold = Threshold(self._c_log_t(spec) * k, min_length=k**2)  # rule (2)
        # Only δ̂(a, b) can rise in this round, so only b can newly meet the rule.
        gap_sums, s1 = gap_sums.add_and_test(
            a * k + b, t, weight, outcome, threshold, since=episode.earliest_useful_start(b)
        )
        episode = episode.eliminate(b, s1)  # Algorithm 2, lines 5 and 10
        return AnacondaState(spec, episode, gap_sums, _net_wins(state, t, a, b, outcome))

    def recommend(self, state: AnacondaState, context: Context) -> jax.Array:
        """The good arm with the most wins less losses in this episode."""
        good = state.episode.good
        eligible = good | ~jnp.any(good)
        return jnp.argmax(jnp.where(eligible, state.net_wins, jnp.iinfo(jnp.int32).min))

    def diagnostics(self, state: AnacondaState) -> dict[str, jax.Array]:
        """`episode`, `replay_start`, `replay_length`, `active`, `good` and `dropped_starts`."""
        return {**state.episode.diagnostics(), "dropped_starts": state.gap_sums.n_dropped}


def _net_wins(
    state: AnacondaState, t: jax.Array, a: jax.Array, b: jax.Array, outcome: jax.Array
) -> jax.Array:
    """Each arm's wins less losses in this episode, after round t's duel of a and b."""
    arms, margin = jnp.arange(state.spec.n_arms), (2 * outcome).astype(jnp.int32) - 1
    signs = (arms == a).astype(jnp.int32) - (arms == b)
    return jnp.where(state.episode.start == t, 0, state.net_wins) + signs * margin
