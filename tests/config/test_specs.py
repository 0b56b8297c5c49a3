import argparse

import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxduel as jd
from jaxduel.cli import run
from jaxduel.config import catalogue
from jaxduel.config.specs import parse_spec, whole_number


def build(kind, text):
    return catalogue.build(kind, *parse_spec(text))


def test_text_becomes_a_name_and_nested_options():
    text = " Rule : model.exact=TRUE, eta = 2.5,model=logistic,cap=None,link=probit,n=1_000,"
    model = {"name": "logistic", "exact": True}
    options = {"model": model, "eta": 2.5, "cap": None, "link": "probit", "n": 1000}
    assert parse_spec(text) == ("Rule", options)


@given(st.integers() | st.floats(allow_nan=False) | st.booleans() | st.none())
def test_values_survive_being_written(value):
    read = parse_spec(f"a:x={value}")[1]["x"]
    assert (read, type(read)) == (value, type(value))


def test_whole_numbers():
    assert [whole_number(text) for text in ["7", "1_000", "1e6", "2.5E3"]] == [7, 1000, 10**6, 2500]
    for text in ["1.5", "1e-3", "inf", "nan", "true", "ten", ""]:
        with pytest.raises(argparse.ArgumentTypeError, match="whole number"):
            whole_number(text)


def test_names_take_any_case_and_whole_options_any_spelling():
    for name in ["LINEAR", "jaxduel.envs.Linear"]:
        env = build(jd.Environment, f"{name}:n_arms=1e2,theta_norm=2e0")
        assert (type(env), repr(env.n_arms), repr(env.theta_norm)) == (jd.envs.Linear, "100", "2.0")


@pytest.mark.parametrize("options", ["model=Logistic,model.exact=true", "model.exact=true"])
def test_nested_options_reach_the_model(options):
    model = build(jd.Policy, f"maxinp:{options}").model
    assert (type(model), model.exact) == (jd.models.Logistic, True)


def test_nested_options_reach_an_inner_policy():
    assert build(jd.Policy, "mdb:policy.alpha=2").policy.alpha == 2
    assert build(jd.Policy, "detect:policy=maxinp,policy.model.ridge=3").policy.model.ridge == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "cannot read"),
        ("maxinp,eta=2", "name:option=value"),
        ("maxinp:eta", "cannot read 'eta'"),
        ("maxinp:eta=1,eta=2", "eta is given twice"),
        ("MaxImp", "Did you mean 'maxinp'"),
        ("maxinp:etta=2", "Did you mean 'eta'"),
        ("maxinp:eta=big", "eta must be a number"),
        ("maxinp:eta.x=2", "eta takes a plain value"),
        ("maxinp:model=logistc", "Did you mean 'logistic'"),
        ("maxinp:model.exat=true", "Did you mean 'exact'"),
        ("no_such_module.Rule", "No module named 'no_such_module'"),
        ("jaxduel.policies.rucb", "no jaxduel.Policy class named 'rucb'"),
        ("jaxduel.envs.Linear", "no jaxduel.Policy class"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        build(jd.Policy, text)


@pytest.fixture
def matrix_file(tmp_path):
    path = tmp_path / "three.txt"
    path.write_text("0.5 0.7 0.8\n0.3 0.5 0.6\n0.2 0.4 0.5\n")
    return path


def default_policies(specs, paths=()):
    envs = run.environments(specs, paths).values()
    return [type(policy).__name__ for policy in run.policies([], envs, 10)]


def test_default_policies_suit_every_problem(matrix_file):
    assert default_policies([]) == ["MaxInP", "StaD", "RUCB", "Uniform"]
    assert default_policies(["linear"]) == ["MaxInP", "StaD", "Uniform"]
    assert default_policies([], [matrix_file]) == ["RUCB", "Uniform"]
    assert default_policies(["linear"], [matrix_file]) == ["Uniform"]
    assert default_policies(["linear:fixed_arms=true,subset_size=3"]) == ["Uniform"]


def test_the_default_problem_is_the_papers():
    (env,) = run.environments([], []).values()
    assert (env.n_arms, env.dim, env.theta_norm, env.fixed_arms) == (50, 10, 3, True)


def test_files_take_options_and_give_labels(matrix_file, tmp_path):
    letor = tmp_path / "letor.txt"
    letor.write_text("".join(f"{i % 3} qid:{i // 4} 1:{i} 2:{i % 5}\n" for i in range(8)))
    assert run.environments(["queries:n_arms=3e0"], [letor])["letor.txt"].spec(1).n_arms == 3
    envs = run.environments(["matrix", "matrix:regret=weak", "matrix"], [matrix_file])
    assert list(envs) == ["three.txt", "three.txt (regret=weak)", "three.txt #2"]
    with pytest.raises(ValueError, match="data for --env matrix, not queries"):
        run.environments(["queries"], [matrix_file])


def test_an_environment_from_a_file_takes_whole_floats(tmp_path):
    (path := tmp_path / "letor.txt").write_text("1 qid:1 1:0.5\n0 qid:1 1:0.25\n")
    assert run.environments(["queries:subset_size=3.0"], [path])["letor.txt"].subset_size == 3
