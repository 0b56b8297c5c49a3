"""What the papers prove: constants, regret bounds, measures of change and a reduction.

A `spec` is the problem, from `env.spec(horizon)`. Each bound and rate returns a curve: a function
from an array of rounds t to its value at horizon t, or NaN where the theorem does not apply.

The functions of `switches` or `variation` are from the poster of Kleine Buening and Saha (2023),
which gives no constants and hides logarithms. SST is strong stochastic transitivity, and STI the
stochastic triangle inequality.
"""

from jaxduel.theory.bounds import (
    anaconda_switch_rate,
    anaconda_variation_rate,
    dex3s_switch_rate,
    dex3s_variation_rate,
    duel_lower_bound,
    kolpaczki_rate,
    maxinp_bound,
    metaswift_rate,
    stad_bound,
    stad_plus_plus_bound,
    subset_lower_bound,
    switch_lower_bound,
    variation_lower_bound,
)
from jaxduel.theory.constants import (
    kappa,
    maxinp_constants,
    stad_constants,
    stad_plus_plus_constants,
)
from jaxduel.theory.matrices import satisfies_sst, satisfies_sti, von_neumann_winner
from jaxduel.theory.measures import nonstationarity
from jaxduel.theory.reduction import gumbel_reduction

__all__ = [
    "anaconda_switch_rate",
    "anaconda_variation_rate",
    "dex3s_switch_rate",
    "dex3s_variation_rate",
    "duel_lower_bound",
    "gumbel_reduction",
    "kappa",
    "kolpaczki_rate",
    "maxinp_bound",
    "maxinp_constants",
    "metaswift_rate",
    "nonstationarity",
    "satisfies_sst",
    "satisfies_sti",
    "stad_bound",
    "stad_constants",
    "stad_plus_plus_bound",
    "stad_plus_plus_constants",
    "subset_lower_bound",
    "switch_lower_bound",
    "variation_lower_bound",
    "von_neumann_winner",
]
