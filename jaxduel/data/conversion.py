"""The steps of `to_env`: choose the arms, turn their wins into probabilities, and build.

The environment keeps an `Origin`, so that labels and stored sweeps say how it was made.
"""

import dataclasses
import difflib
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxduel.core import checks
from jaxduel.core.contract import Environment
from jaxduel.core.matrices import GAPS, check_has_winner
from jaxduel.core.messages import Option, OptionError, check_choice
from jaxduel.core.pytree import Pytree, static
from jaxduel.data.strengths import fit_strengths, fit_with_fallback
from jaxduel.data.tally import Tally, some_names
from jaxduel.envs.matrix import Matrix
from jaxduel.envs.scores import PlackettLuce
from jaxduel.envs.switching import Switching

RATES = ("empirical", "bradley_terry")
UNSEEN = ("half", "bradley_terry", "error")
MAX_CELLS = 50_000_000  # periods × K²
_ARMS, _SUBSET_SIZE, _N_RANKED = map(Option, ("arms", "subset_size", "n_ranked"))

_INLINE = {"inline": True}  # a label lists its options among the environment's own


def _unlabelled(default: Any) -> Any:
    return dataclasses.field(default=default, repr=False, metadata={"static": True})


class Origin(Pytree):
    """How `to_env` made an environment: its `origin`, whose fields `to_env` describes."""

    unseen: str = static()
    n_unseen: int = static()
    rates: str = static("empirical")
    ridge: float = static(0.0)
    names: tuple[str, ...] = _unlabelled(())
    n_left_out: int = _unlabelled(0)
    periods: tuple[str, ...] = _unlabelled(())


class DataMatrix(Matrix):
    """A `Matrix` with its `origin`."""

    origin: Origin = dataclasses.field(kw_only=True, metadata=_INLINE)


class DataSwitching(Switching):
    """A `Switching` with its `origin`."""

    origin: Origin = dataclasses.field(kw_only=True, metadata=_INLINE)


class DataPlackettLuce(PlackettLuce):
    """A `PlackettLuce` with its `origin`."""

    origin: Origin = dataclasses.field(kw_only=True, metadata=_INLINE)


def chosen_arms(
    tally: Tally, top: int | None, arms: Iterable[str] | None, ridge: float | None
) -> np.ndarray:
    """The indices of the `top` strongest arms, of those named in `arms`, or else of all."""
    if top is not None and arms is not None:
        raise OptionError(Option("top"), " and ", _ARMS, " both choose the arms; give one of them")
    if arms is not None:
        return _by_name(tally, arms)
    if top is None:
        return np.arange(len(tally.names))
    checks.check_integer("top", top, at_least=2)
    # They keep the data's order. Were the best arm first, a policy that starts with arm 0 would
    # seem to know it already.
    return np.sort(fit_with_fallback(tally, ridge).order[:top])


def _by_name(tally: Tally, arms: Iterable[str]) -> np.ndarray:
    names = [] if isinstance(arms, str) or not isinstance(arms, Iterable) else list(map(str, arms))
    if len(names) < 2:
        raise OptionError(_ARMS, f" needs a list of at least 2 names, got {arms!r}")
    places = {name: place for place, name in enumerate(tally.names)}
    for name, count in Counter(names).items():
        if name not in places:
            raise ValueError(f"{tally.source} has no arm named {name!r}. {_hint(name, tally)}")
        if count > 1:
            raise OptionError(_ARMS, f" lists {name!r} more than once")
    return np.array([places[name] for name in names])


def _hint(name: str, tally: Tally) -> str:
    spellings = {known.casefold(): known for known in tally.names}
    nearest = difflib.get_close_matches(name.casefold(), spellings, n=1)
    nearest = nearest or [known for known in spellings if name.casefold() in known]
    if nearest:
        return f"Did you mean {spellings[nearest[0]]!r}?"
    return f"Its arms are {some_names(tally.names)}."


def new_origin(
    tally: Tally, arms: np.ndarray, rates: str, unseen: str | None, ridge: float
) -> Origin:
    """The arms kept, and how their wins become probabilities. `n_unseen` is yet to be counted."""
    check_choice("rates", rates, RATES)
    unseen = ("half" if rates == "empirical" else rates) if unseen is None else unseen
    check_choice("unseen", unseen, UNSEEN)
    if rates == "bradley_terry" and unseen == "half":
        raise OptionError(
            "the Bradley-Terry fit covers every pair; leave out ", Option("unseen", unseen)
        )
    n_left_out = len(tally.names) - len(arms)
    return Origin(unseen, 0, rates, float(ridge), tuple(tally.named(arms)), n_left_out)


def matrix_env(tally: Tally, arms: np.ndarray, origin: Origin, **options: Any) -> Environment:
    p, n_unseen = _probabilities(tally, arms, origin, options["winner"])
    return DataMatrix(p, origin=dataclasses.replace(origin, n_unseen=n_unseen), **options)


def switching_env(
    periods: list[str], tallies: Iterable[Tally], arms: np.ndarray, origin: Origin, **options: Any
) -> Environment:
    """A phase for each period. `tallies` is lazy, since each one covers all the data's arms."""
    if len(periods) * len(arms) ** 2 > MAX_CELLS:
        size = f"{len(periods):,} periods of {len(arms):,} arms"
        advice = "use a longer ", Option("period"), " or keep fewer arms with ", Option("top")
        raise OptionError(f"{size} are past the limit of {MAX_CELLS:,} probabilities; ", *advice)
    phases = [_probabilities(tally, arms, origin, options["winner"]) for tally in tallies]
    matrices, n_unseen = zip(*phases, strict=True)
    origin = dataclasses.replace(origin, n_unseen=sum(n_unseen), periods=tuple(periods))
    return DataSwitching(list(matrices), origin=origin, **options)


def subset_env(tally: Tally, arms: np.ndarray, origin: Origin, **options: Any) -> Environment:
    origin = dataclasses.replace(origin, n_unseen=_count_unseen(tally.among(arms), origin))
    theta = fit_strengths(tally, origin.ridge, arms).theta
    return DataPlackettLuce(theta, origin=origin, **options)


def check_suits_subsets(rates: str | None, **others: Any) -> None:
    """Refuses the options of `to_env` that make sense only for duels."""
    if rates == "empirical":
        cause = "rates of pairs say nothing of larger queries, so "
        advice = " need the fit; leave out ", Option("rates", rates)
        raise OptionError(cause, _SUBSET_SIZE, " and ", _N_RANKED, *advice)
    for name, value in others.items():
        if value is not None:
            clash = Option(name), " does not go with ", _SUBSET_SIZE, " or ", _N_RANKED
            cause = "arms have fixed strengths and regret is the gap to the strongest"
            raise OptionError(*clash, f", under which {cause}")


def require_winner(p: np.ndarray, winner: str, source: str, names: list[str], fitted: bool) -> None:
    """Requires a winner. The environment does too, but cannot name the file or the arms."""
    check_choice("winner", winner, GAPS)
    try:
        check_has_winner(winner, p, source, names)
    except ValueError as error:
        others = Option("winner", "copeland"), " or ", Option("winner", "borda")
        smoothing = () if fitted else (", or the fitted ", Option("rates", "bradley_terry"))
        raise OptionError(error, "; use ", *others, *smoothing) from None


def _probabilities(
    tally: Tally, arms: np.ndarray, origin: Origin, winner: str
) -> tuple[np.ndarray, int]:
    """The preference matrix of `arms`, and how many of their pairs never met."""
    kept = tally.among(arms)
    p, n_unseen = kept.rates, _count_unseen(kept, origin)
    is_fit = origin.rates == "bradley_terry"
    if is_fit or (n_unseen and origin.unseen == "bradley_terry"):
        fitted = fit_strengths(tally, origin.ridge, arms).probabilities
        p = fitted if is_fit else np.where(kept.met, p, fitted)
    halves = n_unseen and origin.unseen == "half"
    source = f"{kept.source}, with ½ for {n_unseen:,} unseen pair(s)," if halves else kept.source
    require_winner(p, winner, source, kept.names, is_fit)
    return p, n_unseen


def _count_unseen(tally: Tally, origin: Origin) -> int:
    pairs = np.argwhere(np.triu(~tally.met, 1))
    if len(pairs) and origin.unseen == "error":
        first, second = tally.named(pairs[0])
        cause = f"{len(pairs):,} pair(s) never met, such as {first!r} and {second!r}"
        advice = "use ", Option("unseen", "bradley_terry"), ", or keep other arms"
        raise OptionError(f"in {tally.source}, {cause}; ", *advice)
    return len(pairs)
