"""How well rates foretell held-out duels, and how often the intervals of ballots cover.

The logs are those in the folder `battles` of `$JAXDUEL_TEST_DATA`, and a simulated game of cycles.
The most imagined duels that a pair may get is the least m whose mean loss on the real logs is
within 0.001 nats of the best.
"""

import dataclasses
import os
from pathlib import Path

import numpy as np
from scipy.special import expit, xlogy

import jaxduel as jd
from benchmarks.harness import print_table
from jaxduel.data.datasets import ComparisonData
from jaxduel.data.rankings import Rankings
from jaxduel.data.rates import Rates, shrunk
from jaxduel.data.strengths import fit_strengths, fit_with_prior
from jaxduel.data.tally import Tally

_IMAGINED = (2, 4, 8, 16, 32, 64, 256)
_SHARES, _SPLITS = (0.8, 0.1), 5  # of the duels that are kept to learn from
_SEED = 2024
# Arms, voters, and the arms on each ballot.
_ELECTIONS = [(5, 50, 5), (10, 50, 10), (30, 50, 30), (30, 10, 30), (30, 100, 5)]
_REPEATS = 300


def _cycles(rng: np.random.Generator, n_arms: int = 12, n_duels: int = 25) -> ComparisonData:
    """Each pair's log-odds is drawn on its own, so strengths explain little."""
    first, second = np.triu_indices(n_arms, 1)
    won = rng.binomial(n_duels, expit(rng.normal(0, 1.5, len(first))))
    rows = np.tile(first, 2), np.tile(second, 2), np.repeat([1.0, 0.0], len(won))
    names = list(map(str, range(n_arms)))
    return ComparisonData("counts", "cycles", names, *rows, np.append(won, n_duels - won))


def _losses(data: ComparisonData, share: float, rng: np.random.Generator) -> list[float]:
    """Thousandths of a nat for each held-out duel, in the order of the table's columns."""
    kept = rng.binomial(data.count.astype(np.int64), share)
    seen, held = (dataclasses.replace(data, count=n)._tally for n in (kept, data.count - kept))
    fitted, everyone = fit_with_prior(seen).probabilities, np.arange(data.n_arms)
    candidates = [
        *(shrunk(seen.wins, fitted, m) for m in _IMAGINED),
        fitted,
        Rates(seen, ridge=1).matrix(everyone),
        Rates(seen).matrix(everyone),
    ]
    return [-1000 * xlogy(held.wins, p).sum() / held.wins.sum() for p in candidates]


def _held_out(logs: dict[str, ComparisonData]) -> list[list[str]]:
    rng, real, simulated = np.random.default_rng(_SEED), {}, {}
    for table, some in [(real, logs), (simulated, {"Simulated cycles": _cycles(rng)})]:
        for name, data in some.items():
            for share in _SHARES:
                losses = np.mean([_losses(data, share, rng) for _ in range(_SPLITS)], axis=0)
                table[f"{name}, {share:.0%}"] = losses - losses.min()
    mean = {"Mean of the real logs": np.mean(list(real.values()), axis=0)} if real else {}
    rows = real | mean | simulated
    return [[name, *(f"{loss:.1f}" for loss in losses)] for name, losses in rows.items()]


def coverage(
    n_arms: int, n_voters: int, n_ranked: int, n_repeats: int, seed: int
) -> tuple[float, float]:
    """The shares of our intervals, and of Wald's, that hold a Plackett-Luce voter's strengths."""
    rng, theta, hits = np.random.default_rng(seed), np.linspace(-1, 1, n_arms), []
    ranks, voters = np.tile(np.arange(n_ranked), n_voters), np.ones(n_voters, int)
    for _ in range(n_repeats):
        shown = np.argsort(rng.random((n_voters, n_arms)))[:, :n_ranked]
        order = np.argsort(-theta[shown] - rng.gumbel(size=shown.shape))
        arms = np.take_along_axis(shown, order, 1).ravel()
        rankings = Rankings(n_arms, arms, ranks, n_ranked * voters, voters, "ignore", "half")
        tally = Tally("ballots", list(map(str, theta)), rankings.votes()[0].astype(float))
        fit = fit_strengths(tally, 1e-6)
        radii = fit.radius(tally._replace(rankings=rankings)), fit.radius(tally)
        hits.append((np.abs(fit.theta - theta) <= radii).mean(axis=1))
    ours, wald = np.mean(hits, axis=0)
    return ours, wald


def run() -> None:
    """Prints the tables of docs/real-data.md."""
    folder = os.environ.get("JAXDUEL_TEST_DATA")
    files = sorted(Path(folder, "battles").iterdir()) if folder else []
    logs = {file.stem: jd.data.read(file) for file in files}
    rules = [*(f"m={m}" for m in _IMAGINED), "Fit alone", "Ridge 1", "Default"]
    title = f"Held-out log-loss above the row's least, in 0.001 nats, over {_SPLITS} splits"
    print_table(title, ["Log, and share learnt from", *rules], _held_out(logs))
    rows = [
        [*map(str, sizes), *(f"{share:.0%}" for share in coverage(*sizes, _REPEATS, _SEED))]
        for sizes in _ELECTIONS
    ]
    header = ["Arms", "Voters", "Arms on a ballot", "Clustered by voter", "Wald's"]
    print_table(f"Coverage of 95% intervals, over {_REPEATS} elections", header, rows)


if __name__ == "__main__":
    run()
