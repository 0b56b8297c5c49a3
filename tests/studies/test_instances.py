import pytest

from jaxduel import theory
from jaxduel.config import catalogue
from jaxduel.core.contract import Environment
from jaxduel.studies import instances


def measured(env, horizon):
    assert theory.satisfies_sst(env.matrices) and theory.satisfies_sti(env.matrices)
    return theory.nonstationarity(env, horizon)


@pytest.mark.parametrize(
    ("switches", "horizon"),
    [(3, 10**4), (3, 10**5), (3, 10**6), (1, 200_000), (7, 200_000), (15, 200_000)],
)
def test_only_changes_of_the_safe_arm_are_significant(switches, horizon):
    n_phases = horizon // 100
    found = measured(instances.significant_switches(switches=switches, n_phases=n_phases), horizon)
    assert found.significant_switches == switches
    assert found.winner_switches >= n_phases - 1 - switches


@pytest.mark.parametrize(("variation", "n_phases"), [(2, 100), (2, 10**4), (1, 2000), (8, 2000)])
def test_the_winner_varies_as_asked_while_the_total_grows_with_the_phases(variation, n_phases):
    found = measured(instances.winner_variation(variation=variation, n_phases=n_phases), n_phases)
    step = variation / (n_phases - 1)  # Each turn of the drift can lose this much.
    assert found.winner_variation == pytest.approx(variation, abs=2 * variation * step)
    assert found.total_variation == pytest.approx(0.4 * (n_phases - 1))


def test_a_phase_at_a_crossing_has_a_winner():
    env = instances.winner_variation(variation=1, n_phases=21)
    assert measured(env, 21).winner_switches == 2


def test_an_import_path_may_name_only_a_function_that_says_it_makes_an_environment():
    path = "jaxduel.studies.instances."
    assert catalogue.find(Environment, path + "winner_variation") is instances.winner_variation
    with pytest.raises(ValueError, match="class named '_leads'"):
        catalogue.find(Environment, path + "_leads")
