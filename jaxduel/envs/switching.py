"""A preference matrix that jumps, and is fixed between jumps."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxduel.core import checks
from jaxduel.core.contract import Spec
from jaxduel.core.matrices import Timeline, preference_matrices
from jaxduel.core.pytree import renamed_static, static
from jaxduel.core.winners import GAPS, check_has_winner
from jaxduel.envs import schedule
from jaxduel.envs.matrix import MatrixEnvironment, MatrixState


class Switching(MatrixEnvironment):
    """One preference matrix for each phase; regret is against the winner of the round.

    A horizon that would leave a phase without a round is refused. The trace "winner" has each
    round's best arm.

    Attributes:
        matrices: `[S, K, K]`, or a list of S matrices as `Matrix` takes them. They are copied.
            DataFrames that name the same arms are paired by name.
        change_points: The first round of each phase after the first: S − 1 rising rounds. By
            default the phases are equal, and the first ones take any rounds left over, one each.
        winner: What makes an arm best, as in `Matrix`.
        regret: What a duel costs, as in `Matrix`.
    """

    matrices: Any
    change_points: Any = None
    winner: str = static("condorcet")
    regret_kind: str = renamed_static("average", option="regret")
    _gaps: Any = dataclasses.field(init=False, repr=False)  # [S, K], shared by all seeds

    def __post_init__(self) -> None:
        super().__post_init__()
        matrices = preference_matrices(self.matrices, "phase")
        object.__setattr__(self, "matrices", matrices)
        if self.change_points is not None:
            later = range(1, len(matrices))
            rounds = schedule.rising_rounds(self.change_points, "change_points", "phase", later)
            object.__setattr__(self, "change_points", rounds)
        if not checks.is_traced(matrices):
            for phase, p in enumerate(matrices):
                check_has_winner(self.winner, p, f"phase {phase}")
        object.__setattr__(self, "_gaps", GAPS[self.winner](matrices))

    def spec(self, horizon: int) -> Spec:
        spec = Spec(self.matrices.shape[-1], horizon)
        schedule.check_phases_fit(len(self.matrices), self.change_points, horizon)
        return spec

    def _timeline(self, horizon: int) -> Timeline:
        starts = schedule.phase_starts(len(self.matrices), self.change_points, horizon)
        return Timeline(starts, np.asarray(self.matrices, float).__getitem__)

    def _phase(self, state: MatrixState) -> jax.Array:
        horizon = int(state.spec.horizon)
        return schedule.phase_at(state.t, len(self.matrices), self.change_points, horizon)

    def _chance(self, state: MatrixState, first: Any, second: Any) -> jax.Array:
        return jnp.asarray(self.matrices, float)[self._phase(state), first, second]

    def _gap(self, state: MatrixState, arm: Any) -> jax.Array:
        return jnp.asarray(self._gaps, float)[self._phase(state), arm]
