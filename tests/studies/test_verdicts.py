import numpy as np
import pytest

from jaxduel.studies import verdicts
from jaxduel.studies.verdicts import CLOSE, FAILS, HOLDS, judge
from tests.results.test_statistics import willink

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
    assert judge(load_study(claim).claims, regrets(a, b))[0].verdict == verdict


@pytest.mark.parametrize(
    ("claim", "a", "failed", "verdict"),
    [
        (BELOW, 50, "A0", FAILS),
        (BELOW, 200, "B0 B1 B2", FAILS),  # The other panel is lost.
        (BELOW + ', panels = "P"', 200, "B0 B1 B2", HOLDS),
        (BELOW, 50, "A0 B0", CLOSE),
        (BELOW + ", at = 8", 50, "A0", HOLDS),
        (BELOW + ", min_panels = 1", 50, "A0", CLOSE),
        (FALLS, [30, 20, 10], "A0", FAILS),
        (FALLS, [30, 20, 10], "A1", FAILS),
        (FALLS + ', divided_by = "B"', [30, 20, 10], "B0", CLOSE),
        (RISES, [10, 20, 30], "A2", CLOSE),
        (RISES + ', divided_by = "B"', [10, 20, 30], "B0", FAILS),
        (FLAT, 10, "A1", FAILS),
        (FLAT + ', divided_by = "B"', 100, "B1", FAILS),
        (FLAT.replace("0.5", "0") + ', divided_by = "B"', 100, "B1", HOLDS),
        (FLAT.replace("2]", "inf]") + ', divided_by = "B"', 100, "A1", HOLDS),
        (ROOT.replace("0.4", "-inf"), np.sqrt(K), "A0", FAILS),
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_failed_run_never_helps_its_policy(load_study, claim, a, failed, verdict):
    runs = regrets(a, 100)
    for policy, point in failed.split():
        runs["P"][policy][0, int(point)] = np.inf
    assert judge(load_study(claim).claims, runs)[0].verdict == verdict


def test_a_difference_has_the_paired_interval_of_the_seeds_that_are_not_missing(load_study):
    claims, runs = load_study(BELOW + ', at = 8, panels = "P"').claims, regrets(95, 100)
    runs["P"]["A"][0] = np.nan
    ((found,),) = judge(claims, runs)[0].findings[0].comparisons
    differences = runs["P"]["A"][1:, 1] - runs["P"]["B"][1:, 1]
    assert [found.low, found.high] == pytest.approx(willink(differences))
    assert found.n_seeds == 29

    # These claims add 6, 2 × 3, 2 × 2 and 2 intervals.
    claims += [load_study(claim).claims[0] for claim in (BELOW, RISES, FLAT, ROOT)]
    ((found,),) = judge(claims, runs)[0].findings[0].comparisons
    assert [found.low, found.high] == pytest.approx(willink(differences, 1 - 0.05 / 19))

    runs["P"]["A"][:] = np.nan
    assert judge(claims, runs)[0].verdict == CLOSE


def test_runs_without_spread_settle_no_claim(load_study):
    runs = {panel: {"A": np.tile(K**0.5, (5, 1)), "B": np.full((5, 3), 9.0)} for panel in "PQ"}
    claims = [load_study(claim).claims[0] for claim in (BELOW, RISES, FLAT, ROOT)]
    assert {judgement.verdict for judgement in judge(claims, runs)} == {CLOSE}


def test_widening_does_not_hide_a_step_that_goes_the_other_way(load_study):
    runs = np.tile([10.0, 100, 98], (6, 1)) + np.outer([-2, -1, 0, 0, 1, 2], [2, 0, 1])
    (judgement,) = judge(load_study(RISES).claims, {panel: {"A": runs} for panel in "PQ"})
    assert [found.verdict for found in judgement.findings[0].comparisons[0]] == [HOLDS, CLOSE]


def test_a_study_of_equal_policies_seldom_settles_any_claim_at_five_seeds(load_study):
    one_point = [f'{BELOW}, at = {k}, panels = "{panel}"' for k in K for panel in "PQ"]
    claims = [load_study(claim).claims[0] for claim in one_point]
    settled = [
        any(judgement.verdict != CLOSE for judgement in judge(claims, runs))
        for draws in np.random.default_rng(0).normal(100, 10, (500, 2, 2, 5, 3))
        for runs in [{p: {"A": a, "B": b} for p, (a, b) in zip("PQ", draws, strict=True)}]
    ]
    assert np.mean(settled) <= 0.06


def test_intervals_of_ratios_and_exponents_cover_the_truth_19_times_in_20():
    rng, covered = np.random.default_rng(0), []
    for _ in range(2000):
        runs = np.sqrt(K)[:, None] * rng.gamma(4, size=50) * rng.gamma(4, size=(3, 50))
        means = [verdicts.mean(row) for row in runs]
        ratio, exponent = verdicts.ratio(means[2], means[0]), verdicts.exponent(K, means)
        intervals = [(2, *ratio.interval(1)), (0.5, *exponent.interval(1))]
        covered.append([low < truth < high for truth, low, high in intervals])
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.02)
