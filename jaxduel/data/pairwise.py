"""What can be done with any data about pairs of named arms."""

import abc
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from jaxduel.core.contract import Environment
from jaxduel.data import conversion, inspection
from jaxduel.data.inspection_text import Inspection
from jaxduel.data.selection import chosen_arms
from jaxduel.data.strengths import fit_anyhow, fit_strengths
from jaxduel.data.tally import Tally

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class PairwiseData(abc.ABC):
    """The base of `MatrixData` and `ComparisonData`."""

    _has_counts: ClassVar[bool] = True

    @property
    def n_arms(self) -> int:
        return len(self._tally.names)

    def inspect(self, *, ridge: float | None = None) -> Inspection:
        """Size, coverage, winners, transitivity and strengths: a dict that prints as a report.

        Args:
            ridge: Of the Bradley-Terry fit. By default 0, or 1 where the fit needs a ridge.
        """
        facts = inspection.pairwise_facts(self._tally, ridge, has_counts=self._has_counts)
        return Inspection(self._own_facts() | facts)

    def bradley_terry(self, *, ridge: float = 0.0) -> "pd.DataFrame":
        """Each arm's `log_strength`, with `ci_low` and `ci_high`, by name and strongest first.

        The log-strengths minimise the summed log-loss plus ridge/2·‖θ‖², and sum to 0. The 95%
        Wald intervals take the comparisons as independent. A matrix of probabilities counts as
        one comparison of each pair, and has no intervals.

        Raises:
            ValueError: Without a ridge, some groups of arms never meet or never lose.
        """
        import pandas as pd

        fit = fit_strengths(self._tally, ridge)
        rows = inspection.strength_rows(self._tally, fit, has_counts=self._has_counts)
        return pd.DataFrame(rows).set_index("name").astype(float)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        top: int | None = None,
        arms: Iterable[str] | None = None,
        ridge: float | None = None,
    ) -> "Axes":
        """Draws the matrix, strongest arm first, with pairs that never met in grey.

        `top` and `arms` are as in `to_env`; named arms keep the order given.
        """
        from jaxduel.plots.matrix import plot_matrix  # matplotlib is slow to import

        shown = chosen_arms(self._tally, top, arms, ridge)
        if arms is None:
            order = fit_anyhow(self._tally, ridge).order
            shown = order[np.isin(order, shown)]
        return plot_matrix(self._tally, shown, ax)

    def to_env(
        self,
        *,
        winner: str | None = None,
        regret: str | None = None,
        rates: str | None = None,
        unseen: str | None = None,
        ridge: float = 0.0,
        top: int | None = None,
        arms: Iterable[str] | None = None,
        period: str | None = None,
        change_points: Sequence[int] | None = None,
        subset_size: int | None = None,
        n_ranked: int | None = None,
    ) -> Environment:
        """A `Matrix`; with `period` a `Switching`; with `subset_size` a `PlackettLuce`.

        Its `origin` has the arms' names, the rule for pairs that never met and their number.

        Args:
            winner: As in `Matrix`; "condorcet" by default.
            regret: As in `Matrix`; "average" by default.
            rates: "empirical", the default for duels, or "bradley_terry" for the fit's.
            unseen: The rule for pairs that never met: "half", the default with empirical rates;
                "bradley_terry", the fit's probability; or "error", which refuses them.
            ridge: Of the fit, which uses the comparisons of arms that are left out too.
            top: Keeps this many arms, the strongest in `inspect`, in the data's order.
            arms: Keeps the arms with these names, in this order.
            period: For a log with dates: "day", "week", "month", "quarter", "year", "decade", or
                several, such as "5 years". Each period that has comparisons becomes a phase.
            change_points: As in `Switching`. By default the phases share the horizon equally.
            subset_size: How many arms a policy plays at once.
            n_ranked: How many of those the feedback ranks.
        """
        sizes = {"subset_size": subset_size, "n_ranked": n_ranked}
        sizes = {name: size for name, size in sizes.items() if size is not None}
        rules = conversion.checked_rules(rates, unseen, ridge, subsets=bool(sizes))
        if change_points is not None and period is None:
            raise ValueError("change_points needs period=")
        kept = chosen_arms(self._tally, top, arms, ridge or None)
        if sizes:
            conversion.refuse_for_subsets({"winner": winner, "regret": regret, "period": period})
            return conversion.subset_env(self._tally, kept, rules, **sizes)
        judging = {
            "winner": "condorcet" if winner is None else winner,
            "regret": "average" if regret is None else regret,
        }
        if period is None:
            return conversion.matrix_env(self._tally, kept, rules, **judging)
        periods, tallies = self._by_period(period)
        return conversion.switching_env(
            periods, tallies, kept, rules, change_points=change_points, **judging
        )

    @property
    @abc.abstractmethod
    def _tally(self) -> Tally: ...

    @abc.abstractmethod
    def _own_facts(self) -> dict[str, Any]:
        """The `kind`, and what a tally cannot show."""

    def _by_period(self, period: str) -> tuple[list[str], Iterator[Tally]]:
        raise ValueError(f"{self._tally.source} has no dates, which period= needs")
