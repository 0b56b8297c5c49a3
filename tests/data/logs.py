"""Small logs, built without a reader."""

import numpy as np

from jaxduel.data.datasets import ComparisonData


def log_of(rows, names="abcd", dates=None):
    """From rows of (first, second, score, count)."""
    first, second, score, count = zip(*rows, strict=True)
    places = [np.array([names.index(arm) for arm in side], np.int32) for side in (first, second)]
    dates = None if dates is None else np.array(dates, "datetime64[s]")
    return ComparisonData(
        "log", "log.csv", list(names), *places, np.array(score, float), np.array(count), dates
    )


def rows_of(wins, names="abcd"):
    return [(names[i], names[j], 1, n) for (i, j), n in np.ndenumerate(wins) if n]


# c is the strongest, then b, a and d. Only c and d never meet.
WINS = np.array([[0, 2, 1, 6], [3, 0, 2, 7], [9, 6, 0, 0], [1, 1, 0, 0]])
