import numpy as np
import pytest

from jaxduel.plots.families import find_families

nan = np.nan


@pytest.mark.parametrize(
    ("labels", "grid", "expected"),
    [
        (
            ["A(eta=1)", "A", "B(eta=1)", "B(eta=2)", "U"],
            {"eta": [1, 2, 1, 2, nan]},
            {"A": [0, 1], "B": [2, 3]},
        ),
        (
            ["A(eta=1, n=5)", "A(n=5)", "A(beta=2, eta=3)", "A(beta=2, eta=4)"],
            {"eta": [1, 2, 3, 4]},
            {"A(n=5)": [0, 1], "A(beta=2)": [2, 3]},
        ),
        (
            ["A(eta=1)", "A(eta=2)", "A(eta=1, n=5)", "A(eta=2, n=5)"],
            {"eta": [1, 2, 1, 2], "n": [0, 0, 5, 5]},
            {"A, n=0": [0, 1], "A(n=5)": [2, 3]},
        ),
        (
            ["A(model=L(ridge=0.1))", "A", "A(model=G(ridge=0.1))", "A(model=G)"],
            {"model.ridge": [0.1, 1, 0.1, 1]},
            {"A(model=L)": [0, 1], "A(model=G)": [2, 3]},
        ),
        (["A(model.ridge=1)", "A(model.ridge=2)"], {"model.ridge": [1, 2]}, {"A": [0, 1]}),
        (["A", "A(model=G(a=1, b=2))"], {"model": ["L", "G(a=1, b=2)"]}, {"A": [0, 1]}),
        (["A (at=[1, 2])", "A (at=[[3, 4], [5, 6]])"], {"at": ["x", "y"]}, {"A": [0, 1]}),
        (["A(at=[1, 2], n=[3])", "A(at=[4], n=[3])"], {"at": ["x", "y"]}, {"A(n=[3])": [0, 1]}),
        (["A", "A #2", "A(eta=2)"], {"eta": [nan, 1, 2]}, {"A": [1, 2]}),
        (
            ["A(eta=1)", "A(eta=2)", "A(eta=1) #2", "A(eta=2) #2"],
            {"eta": [1, 2, 1, 2]},
            {"A": [0, 1], "A #2": [2, 3]},
        ),
        (["η = 0.5", "η = 2", "big"], {"eta": [0.5, 2, 9]}, {"η = …": [0, 1], "big": [2]}),
    ],
)
def test_a_family_differs_in_the_first_parameter_alone(make_results, labels, grid, expected):
    coords = {name: ("policy", values) for name, values in grid.items()}
    results = make_results(np.ones((1, len(labels), 1)), policies=labels, grid=coords)
    assert find_families(results.regret, "policy", list(grid)[:1]) == expected
