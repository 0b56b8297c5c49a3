"""From wins to the chances that an environment plays by, and by which winners are named."""

from functools import cached_property

import numpy as np

from jaxduel.core.checks import check_number
from jaxduel.core.messages import Option, OptionError, check_choice
from jaxduel.data.strengths import Strengths, fit_strengths, fit_with_fallback, fit_with_prior
from jaxduel.data.tally import Tally

RATES = ("shrunk", "empirical", "bradley_terry")
UNSEEN = ("half", "bradley_terry", "error")

# The imagined duels that a pair may get. `python -m benchmarks.shrinkage` chose the most.
IMAGINED_DUELS = (2, 4, 8, 16, 32)
_CLEARLY_LIKELIER = 2.0  # in log-likelihood: a test at about 5%
_ENOUGH_DUELS = 100  # for `top` to take an arm at its strength


class Rates:
    """The options `rates`, `unseen` and `ridge`, checked and with their defaults, for one tally."""

    def __init__(
        self,
        tally: Tally,
        rates: str | None = None,
        unseen: str | None = None,
        ridge: float | None = None,
    ) -> None:
        if rates is None:
            is_exact = unseen is not None or not tally.has_counts or tally.is_election
            rates = "empirical" if is_exact else "shrunk"
        if unseen is None:
            unseen = "half" if rates == "empirical" else "bradley_terry"
        check_choice("rates", rates, RATES)
        check_choice("unseen", unseen, UNSEEN)
        if ridge is not None:
            check_number("ridge", ridge, at_least=0)
        if rates != "empirical" and unseen == "half":
            advice = "leave out ", Option("unseen", unseen), ", or ", Option("rates", rates)
            raise OptionError("the Bradley-Terry fit covers every pair; ", *advice)
        if rates == "shrunk" and not tally.has_counts:
            cause = f"{tally.source} holds probabilities, and no counts to weigh them by"
            raise OptionError(f"{cause}; leave out ", Option("rates", rates))
        self.tally, self.kind, self.unseen, self._given_ridge = tally, rates, unseen, ridge

    @property
    def ridge(self) -> float:
        return self._fit.ridge if self.kind == "shrunk" else float(self._given_ridge or 0)

    def ranking(self) -> np.ndarray:
        """The arms in the order that `top` keeps them."""
        if self.kind == "empirical" or not self.tally.has_counts:
            return fit_with_fallback(self.tally, self._given_ridge or None).order
        wins, rankings = self.tally.wins, self.tally.rankings
        n_duels = (wins + wins.T).sum(axis=1) / (rankings.design_effect() if rankings else 1)
        # The best of many lucky starts lies far out, hence 4 standard errors. Only the excess
        # counts, so well-measured arms keep their order.
        doubt = 4 * np.maximum(_standard_error(n_duels) - _standard_error(_ENOUGH_DUELS), 0)
        return np.argsort((doubt - self._fit.theta).round(9), kind="stable")

    def matrix(self, arms: np.ndarray, period: Tally | None = None) -> np.ndarray:
        """The preference matrix of `arms`, in the whole data or in one period of it."""
        tally = period or self.tally
        kept = tally.among(arms)
        n_unseen = self.count_unseen(kept)
        if self.kind == "shrunk":
            # A period says little of arms that seldom played in it, so it starts from the whole.
            fit = fit_strengths(period, self.ridge, mean=self._fit.theta) if period else self._fit
            fitted = fit.probabilities
            n_imagined = imagined_duels(tally.wins, fitted)
            return shrunk(kept.wins, fitted[np.ix_(arms, arms)], n_imagined)
        if self.kind == "empirical" and not (n_unseen and self.unseen == "bradley_terry"):
            return kept.rates
        fitted = fit_strengths(tally, self.ridge, arms).probabilities
        return np.where(kept.met, kept.rates, fitted) if self.kind == "empirical" else fitted

    def count_unseen(self, kept: Tally) -> int:
        """The number of pairs that never met, which `unseen` may refuse."""
        pairs = np.argwhere(np.triu(~kept.met, 1))
        if len(pairs) and self.unseen == "error":
            first, second = kept.named(pairs[0])
            cause = f"{len(pairs):,} pair(s) never met, such as {first!r} and {second!r}"
            advice = "use ", Option("unseen", "bradley_terry"), ", or keep other arms"
            raise OptionError(f"in {kept.source}, {cause}; ", *advice)
        return len(pairs)

    @cached_property
    def _fit(self) -> Strengths:
        """The fit of all the arms that shrunk rates lean on, and that ranks the arms."""
        ridge = self._given_ridge
        if ridge is None or (ridge == 0 and self.kind != "shrunk"):
            return fit_with_prior(self.tally)
        return fit_strengths(self.tally, float(ridge))


def _standard_error(n_duels: np.ndarray | int) -> np.ndarray:
    """Of a log-strength after this many even duels, under a ridge of 1."""
    return 1 / np.sqrt(1 + n_duels / 4)


def shrunk(wins: np.ndarray, fitted: np.ndarray, n_imagined: float) -> np.ndarray:
    """Each pair's share of wins, after `n_imagined` more duels at the fit's chance."""
    return (wins + n_imagined * fitted) / (wins + wins.T + n_imagined)


def imagined_duels(wins: np.ndarray, fitted: np.ndarray) -> int:
    """The most of `IMAGINED_DUELS` that the pairs do not contradict, so that real cycles stay.

    A pair's true chance is taken to be Beta(m·fit, m·(1 − fit)), whose posterior mean is `shrunk`.
    """
    from scipy.special import betaln

    pairs = np.triu(wins + wins.T > 0)
    won, lost, chance = wins[pairs], wins.T[pairs], fitted[pairs].clip(1e-12, 1 - 1e-12)
    priors = {m: (m * chance, m * (1 - chance)) for m in IMAGINED_DUELS}
    fits = {m: (betaln(won + a, lost + b) - betaln(a, b)).sum() for m, (a, b) in priors.items()}
    return max(m for m in fits if fits[m] >= max(fits.values()) - _CLEARLY_LIKELIER)
