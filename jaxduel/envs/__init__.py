"""The problems. K is the number of arms, d of features, and q of arms in a query."""

from jaxduel.envs.cube import ScoreFunction
from jaxduel.envs.drifting import Drifting
from jaxduel.envs.drifting_linear import DriftingLinear
from jaxduel.envs.generators import (
    insignificant_switches,
    random_switching,
    rotating_winner,
    stable_winner,
)
from jaxduel.envs.linear import Linear
from jaxduel.envs.lower_bound import LowerBound
from jaxduel.envs.matrix import Matrix
from jaxduel.envs.nonlinear import GoldsteinPrice, Quadratic, SixHumpCamel
from jaxduel.envs.queries import Queries
from jaxduel.envs.random_matrix import RandomMatrix
from jaxduel.envs.scores import PlackettLuce
from jaxduel.envs.switching import Switching

__all__ = [
    "Drifting",
    "DriftingLinear",
    "GoldsteinPrice",
    "Linear",
    "LowerBound",
    "Matrix",
    "PlackettLuce",
    "Quadratic",
    "Queries",
    "RandomMatrix",
    "ScoreFunction",
    "SixHumpCamel",
    "Switching",
    "insignificant_switches",
    "random_switching",
    "rotating_winner",
    "stable_winner",
]
