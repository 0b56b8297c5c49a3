import pytest

import jaxduel as jd
from jaxduel.studies import study

BELOW = 'check = "below", policies = "A", others = "B"'
UNLIKE = """[{ name = "rucb", label = "A", grid.alpha = [1, 2] },
             { name = "rucb", label = "B", grid.alpha = [2, 3] }]"""
FROM_0 = '[{ name = "dex3s", grid.switches = [0, 1] }]'


@pytest.mark.parametrize("path", study.find([]), ids=lambda path: path.stem)
def test_shipped_studies_load_and_build(path):
    assert study.load(path).claims


def test_a_papers_name_stands_for_its_studies_once_each(write_study):
    names = [path.stem for path in study.find(["saha2021-figure3", "Saha2021"])]
    ends = [*(f"figure{n}" for n in "3245"), "horizon", "subsets"]
    assert names == [f"saha2021-{end}" for end in ends]
    with pytest.raises(ValueError, match="Did you mean 'saha2021-figure2'"):
        study.find(["saha2021-fig2"])
    with pytest.raises(ValueError, match="share their figures"):
        study.find(["saha2021", str(write_study(name="saha2021-figure2"))])


def test_each_table_of_environments_is_a_panel(load_study):
    first, second = load_study().panels
    assert [case.env.node.n_arms for case in second.cases["A"]] == second.x == [4, 8, 16]
    assert [panel.cases["B"][0].env.node.theta_norm for panel in (first, second)] == [1, 3]


def test_options_that_are_not_swept_make_more_panels_and_curves(load_study):
    panels = load_study(
        horizon="[10, 20]",
        envs='[{ name = "linear", grid = { dim = [2, 3], n_arms = [4, 8] } }]',
        policies='[{ name = "maxinp", grid.eta = [1, 2] }]',
    ).panels
    labels = [f"linear (dim={dim}, horizon={horizon})" for horizon in (10, 20) for dim in (2, 3)]
    assert [panel.label for panel in panels] == labels
    assert list(panels[0].cases) == ["maxinp (eta=1)", "maxinp (eta=2)"]


def test_a_panel_without_the_swept_option_is_against_rounds(load_study):
    envs = '[{ name = "linear", grid.n_arms = [4, 8] }, { name = "randommatrix" }]'
    swept, plain = load_study(envs=envs, checkpoints="[5]").panels
    assert (swept.point(1), plain.point(-1), plain.x) == ("linear, K=8", "randommatrix", [5, 20])


def test_options_move_together_with_the_horizon(load_study):
    (panel,) = load_study(
        x='"horizon"',
        horizon="[1e3, 1e7]",
        together='["horizon", "n_phases", "explore_rounds", "model.ridge"]',
        envs='[{ name = "rotating_winner", grid.n_phases = [2, 4] }]',
        policies='[{ name = "maxinp", grid = {explore_rounds=[1e3, 1e7], model.ridge=[1, 5]} }]',
    ).panels
    horizon, env, policy, _ = panel.cases["maxinp"][1]
    assert isinstance(env.node, jd.envs.Switching) and len(env.node.matrices) == 4
    assert (horizon, policy.node.explore_rounds, policy.node.model.ridge) == (10**7, 10**7, 5)


def test_a_policy_that_moves_with_the_environment_meets_only_its_own(load_study):
    policies = '[{ name = "rucb", grid.alpha = [1, 2, 3] }, { name = "uniform" }]'
    panel, _ = load_study(x='"alpha"', together='["alpha", "n_arms"]', policies=policies).panels
    met = [(case.env.node.n_arms, case.policy.node.alpha) for case in panel.cases["rucb"]]
    assert met == [(4, 1), (8, 2), (16, 3)] and panel.x == [1, 2, 3]
    assert [case.env.node.n_arms for case in panel.cases["uniform"]] == [4, 8, 16]


def test_a_policy_without_the_swept_option_has_one_case_at_every_value(load_study):
    policies = '[{ name = "rucb", grid.alpha = [1, 2] }, { name = "uniform" }]'
    (panel,) = load_study(x='"alpha"', envs='[{ name = "linear" }]', policies=policies).panels
    first, second = panel.cases["uniform"]
    assert first is second


def test_a_check_may_be_in_any_letter_case(load_study):
    ((claim,),) = load_study('check = "Rises", along = "PANELS", at = 4, policies = "A"').claims
    assert claim.check == "rises" and claim.across_panels


def test_a_file_saved_by_notepad(write_study):
    path = write_study(title='"θ"')
    path.write_text(path.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    assert study.load(path, n_seeds=7).title == "θ"
    assert study.load(path, n_seeds=7).sweep.options["n_seeds"] == 7


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ({"horizn": "5"}, "Did you mean 'horizon'"),
        ({"horizon": None}, "horizon is missing"),
        ({"horizon": "[5"}, "at line"),
        ({"horizon": "1e12"}, "past the limit"),
        ({"n_seeds": "1"}, "n_seeds must be at least 2"),
        ({"envs": "[]"}, r"as a \[\[envs\]\] table"),
        ({"envs": '"linear"'}, r"as a \[\[envs\]\] table"),
        ({"envs": '[{ name = "linear", lable = "P" }]'}, "number 1: .*'lable'.*'label'"),
        ({"envs": '[{ name = "linear", n_arm = 4 }]'}, "number 1: .*Did you mean 'n_arms'"),
        ({"envs": '[{ name = "linear" }, { name = "linear" }]', "x": None}, "two tables"),
        ({"policies": '[{ name = "rucb", alpa = 1 }]'}, "number 1: .*'alpha'"),
        ({"policies": '[{ name = "rucb" }, { name = "rucb" }]'}, "number 2: two tables"),
        ({"x": '"n_arm"'}, "Did you mean 'n_arms'"),
        ({"x": '"dim"'}, "'dim' is unknown.*Choose from: horizon, n_arms"),
        ({"x": '"horizon"'}, "two or more swept values"),
        ({"x": '"horizon"', "horizon": "[8, 4]"}, "must rise"),
        ({"x": '"link"', "envs": '[{ name = "linear", grid.link = ["probit"] }]'}, "be a number"),
        ({"x": '"alpha"', "policies": UNLIKE}, "'A' and the rest of .* the same swept values"),
        ({"x": '"switches"', "logx": "true", "policies": FROM_0}, "logx needs swept values above"),
        ({"logy": '"yes"'}, "true or false"),
        ({"claim": BELOW + ", panel = 1"}, "claim 1: .*Did you mean 'panels'"),
        ({"claim": BELOW + ', panels = "R"'}, "panel 'R' is unknown"),
        ({"claim": BELOW + ", at = 5"}, "not a swept value"),
        ({"claim": BELOW + ", within = [0, 1]"}, "'below' takes no within"),
        ({"claim": BELOW + ", min_panels = 3"}, "min_panels"),
        ({"claim": BELOW.replace("B", "C")}, "policy 'C' is unknown"),
        ({"claim": BELOW.replace("B", "A")}, "against itself"),
        ({"claim": 'check = "rise", policies = "A"'}, "Did you mean 'rises'"),
        ({"claim": 'check = "rises", policies = "A", at = 4'}, "at least two values"),
        ({"claim": 'check = "rises", policies = "A", along = "panels"'}, "choose it with at"),
        ({"claim": 'check = "ratio", policies = "A", within = [2, 1]'}, r"\[low, high\]"),
    ],
)
def test_a_mistake_is_named_with_its_place(load_study, lines, message):
    with pytest.raises(ValueError, match=rf"mine\.toml: .*{message}"):
        load_study(**lines)


@pytest.mark.parametrize(
    ("lines", "named"),
    [
        ({"panels": '[{ label = "P" }]'}, "the key panels"),
        ({"sweep": '{ name = "K", values = [4, 8] }'}, "the key sweep"),
        ({"env": '{ name = "linear" }'}, "the key env"),
        ({"horizon": '"$T"'}, r'"\$T"'),
        ({"envs": '[{ name = "linear", n_arms = "$K" }]'}, r'"\$K"'),
        ({"envs": '[{ name = "linear", dim = { each = [2, 3] } }]'}, '"each"'),
    ],
)
def test_the_grammar_of_release_0_2_points_to_the_upgrade_step(load_study, lines, named):
    with pytest.raises(ValueError, match=rf"mine\.toml: {named} .*upgrade step in CHANGELOG\.md$"):
        load_study(**lines)
