"""Problems on which one measure of change is small and the coarser ones are large.

Section 5 of Kleine Buening and Saha (2023) bounds ANACONDA's regret by the finer measures, given
strong stochastic transitivity and the stochastic triangle inequality. Both problems have them.
"""

import numpy as np

from jaxduel.core.checks import check_integer
from jaxduel.envs.switching import MAX_PHASES, Switching

_N_ARMS = 5
_NEAR_TIE = 1e-4  # too small a gap to be significant within 10⁸ rounds


def significant_switches(*, switches: int, n_phases: int) -> Switching:
    """Five arms, whose Condorcet winner changes in every phase, but seldom significantly.

    One safe arm all but ties with each winner, and the other three trail both by 0.3. The other
    arms take turns to win. A switch is significant only where the safe arm gives way to the next,
    and only if the phases until the following one are long enough to show it.

    Args:
        switches: How often the safe arm changes, at equal intervals.
        n_phases: The number of phases.
    """
    check_integer("n_phases", n_phases, at_least=1, at_most=MAX_PHASES)
    check_integer("switches", switches, at_least=0, at_most=n_phases - 1)
    phases = np.arange(n_phases)
    safe = phases * (switches + 1) // n_phases % _N_ARMS
    utilities = np.zeros((n_phases, _N_ARMS))
    utilities[phases, safe] = 0.3 - _NEAR_TIE
    utilities[phases, (safe + 1 + phases % (_N_ARMS - 1)) % _N_ARMS] = 0.3
    return Switching(0.5 + _leads(utilities))


def winner_variation(*, variation: int, n_phases: int) -> Switching:
    """Five arms: two leaders drift past each other, while the three others reverse in every phase.

    The leaders' lead over those three moves between 0.2 and 0.45, in small steps. Each reversal
    adds 0.4 to the total variation, and nothing to that of the Condorcet winner.

    Args:
        variation: The Condorcet winner variation, to within the steps. Each crossing adds ½.
        n_phases: The number of phases; at least ten for each crossing.
    """
    check_integer("variation", variation, at_least=1)
    check_integer("n_phases", n_phases, at_least=20 * variation, at_most=MAX_PHASES)
    lead = 0.5 * np.abs(np.linspace(0, 2 * variation, n_phases) % 2 - 1) - 0.25
    lead[np.abs(lead) < _NEAR_TIE] = _NEAR_TIE  # every phase needs a winner
    utilities = np.zeros((n_phases, _N_ARMS))
    utilities[:, :2] = 0.325 + np.outer(lead, [0.5, -0.5])
    matrices = 0.5 + _leads(utilities)
    orders = np.outer((-1) ** np.arange(n_phases), np.arange(_N_ARMS - 2))
    matrices[:, 2:, 2:] += 0.2 * np.sign(_leads(orders))
    return Switching(matrices)


def _leads(utilities: np.ndarray) -> np.ndarray:
    return utilities[:, :, None] - utilities[:, None, :]
