import numpy as np
import pytest
from scipy import stats

from jaxduel.studies import verdicts
from jaxduel.studies.verdicts import CLOSE, FAILS, HOLDS, judge

K = np.array([4, 8, 16])
BELOW = 'check = "below", policies = "A", others = "B"'
RISES, FALLS = 'check = "rises", policies = "A"', 'check = "falls", policies = "A"'
FLAT = 'check = "ratio", policies = "A", within = [0.5, 2]'
ROOT = 'check = "exponent", policies = "A", within = [0.4, 0.6]'


def regrets(a, b, n_seeds=30):
    """Runs with exactly these means by (panel, K). Seeds differ far more than policies do."""
    rng = np.random.default_rng(0)
    luck = rng.uniform(-0.8, 0.8, (n_seeds, 1))

    def runs(means):
        noise = luck + rng.normal(0, 0.02, (n_seeds, 3))
        return means * (1 + noise - noise.mean(axis=0))

    means = zip("PQ", np.broadcast_to(a, (2, 3)), np.broadcast_to(b, (2, 3)), strict=True)
    return {panel: {"A": runs(first), "B": runs(second)} for panel, first, second in means}


@pytest.mark.parametrize(
    ("claim", "a", "b", "verdict"),
    [
        (BELOW, 95, 100, HOLDS),  # only pairing can see this
        (BELOW, 99.9, 100, CLOSE),
        (BELOW, [50, 50, 110], 100, FAILS),
        (BELOW + ", at = [4, 8]", [50, 50, 110], 100, HOLDS),
        (BELOW, [[50], [110]], 100, FAILS),
        (BELOW + ', panels = "P"', [[50], [110]], 100, HOLDS),
        (BELOW + ", min_panels = 1", [[50], [110]], 100, HOLDS),
        (BELOW + ", min_panels = 1", [[100], [110]], 100, CLOSE),
        (BELOW + ", min_panels = 1", 110, 100, FAILS),
        (BELOW, 0, 0, CLOSE),
        (RISES, [10, 10, 20], 1, HOLDS),
        (RISES, [10, 90, 20], 1, FAILS),
        (RISES, 10, 1, CLOSE),
        (FALLS, [10, 15, 20], 1, FAILS),
        (FALLS + ', divided_by = "B"', [10, 15, 20], [1, 2, 4], HOLDS),
        (RISES + ', minus = "B"', [10, 15, 20], [1, 2, 4], HOLDS),
        (FALLS + ', along = "panels", at = 8', [[1, 9, 1], [5, 5, 5]], 1, HOLDS),
        (FALLS + ', along = "panels", at = 8, panels = ["Q", "P"]', [[9], [5]], 1, FAILS),
        (FLAT, [10, 6, 19], 1, HOLDS),
        (FLAT, [10, 4, 10], 1, FAILS),
        (FLAT, [10, 10, 20], 1, CLOSE),
        (FLAT, [0, 1, 1], 1, CLOSE),
        (FLAT + ', divided_by = "B"', K, 1.5 * K, HOLDS),
        (FLAT + ', divided_by = "B"', K, 3 * K, FAILS),
        (ROOT, 7 * np.sqrt(K), 1, HOLDS),
        (ROOT, K, 1, FAILS),
        (ROOT + ', divided_by = "B"', K, np.sqrt(K), HOLDS),
        (ROOT, [0, 1, 2], 1, CLOSE),
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_verdicts(load_study, claim, a, b, verdict):
    assert judge(load_study(claim).claims[0], regrets(a, b)).verdict == verdict


def test_a_difference_has_the_paired_t_interval_of_the_seeds_that_finished(load_study):
    claim, runs = load_study(BELOW + ', at = 8, panels = "P"').claims[0], regrets(95, 100)
    runs["P"]["A"][0] = np.nan
    ((found,),) = judge(claim, runs).comparisons
    interval = stats.ttest_rel(runs["P"]["A"][1:, 1], runs["P"]["B"][1:, 1]).confidence_interval()
    assert (found.value - found.radius, found.value + found.radius) == pytest.approx(interval)
    assert found.n_seeds == 29

    runs["P"]["A"][:] = np.nan
    assert judge(claim, runs).verdict == CLOSE


def test_intervals_of_ratios_and_exponents_cover_the_truth_19_times_in_20():
    rng, covered = np.random.default_rng(0), []
    for _ in range(2000):
        runs = np.sqrt(K)[:, None] * rng.gamma(4, size=50) * rng.gamma(4, size=(3, 50))
        means = [verdicts.mean(row) for row in runs]
        ratio, exponent = verdicts.ratio(means[2], means[0]), verdicts.exponent(K, means)
        covered.append(
            [abs(ratio.value - 2) < ratio.radius, abs(exponent.value - 0.5) < exponent.radius]
        )
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.02)
