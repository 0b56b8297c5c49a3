import json

import matplotlib.pyplot as plt
import numpy as np
import pytest

import jaxduel as jd
from jaxduel.data import inspection
from tests.data.logs import WINS, log_of, rows_of

# The file's own bookkeeping, and checks of the expected values themselves.
NOT_OF_THE_DATA = {
    *("n_order_lines", "lines_repeating_an_alternative", "n_pairs", "win_loss_tie_bothbad"),
    *("min_feature_index", "n_feature_indices_used", "bradley_terry_max_abs_diff_from_choix"),
}


def as_expected(found):
    """Facts under the keys, and in the forms, of expected.json."""
    if found["kind"] == "queries":
        return found
    p = np.array(found["matrix"])
    if found["kind"] == "matrix":
        found |= {key: int(found[key]) for key in ("condorcet_winner", "borda_winner")}
        found["copeland_winners"] = list(map(int, found["copeland_winners"]))
    return found | {
        "copeland_winners": sorted(found["copeland_winners"]),
        "max_abs_P_plus_PT_minus_1": np.abs(p + p.T - 1).max(),
        "diagonal_is_half": bool((np.diag(p) == 0.5).all()),
        "first_two": found["names"][:2],
        "p_first_second": p[0, 1],
    }


@pytest.mark.parametrize("folder", ["matrices", "preflib", "battles", "contextual"])
def test_real_files_give_their_facts(real_data, facts, folder):
    files = sorted((real_data / folder).iterdir())
    assert files
    for file in files:
        expected = dict(facts[f"{folder}/{file.name}"])
        rules = {"last": "unranked_last", "ignore": "unranked_ignored"}
        by_rule = {rule: expected.pop(key) for rule, key in rules.items() if key in expected}
        for rule, more in (by_rule or {"last": {}}).items():
            # The facts count the votes that were not anonymous too.
            columns = {"status": None} if file.name.startswith("genai") else None
            data = jd.data.read(file, unranked=rule, columns=columns)
            observed = {} if data.kind == "queries" else {"rates": "empirical", "unseen": "half"}
            found = as_expected(json.loads(json.dumps(data.inspect(**observed), allow_nan=False)))
            for key, value in (expected | more).items():
                if key == "bradley_terry_top5":
                    top = {row["name"]: row["log_strength"] for row in found["bradley_terry"][:5]}
                    wanted = {row["item"]: row["log_strength"] for row in value}
                    assert top == pytest.approx(wanted, abs=5e-7)
                elif key == "labels" and data.kind == "log":
                    wins = [data.count[data.score == score].sum() for score in (1, 0)]
                    assert wins == [value["model_a"], value["model_b"]]
                elif key == "n_pairs":
                    assert found["n_pairs"] - found["unseen_pairs"] == value
                elif key not in NOT_OF_THE_DATA:
                    assert found[key] == pytest.approx(value, abs=5e-7), (file.name, rule, key)
            env = data.to_env(**(observed and observed | {"winner": "copeland"}))
            assert env.spec(1).n_arms == expected.get("n_arms", 10)


def test_a_cycle_has_no_condorcet_winner_and_an_even_mixture():
    cycle = [("a", "b", 1, 2), ("b", "c", 1, 2), ("c", "a", 1, 2)]
    found = log_of([*cycle, *((arm, "d", 1, 1) for arm in "abc")]).inspect()
    assert found["condorcet_winner"] is None and not found["sst"]
    assert found["copeland_winners"] == found["borda_winners"] == ["a", "b", "c"]
    assert found["von_neumann_winner"] == pytest.approx(dict.fromkeys("abc", 1 / 3))
    assert (found["n_cycles"], found["n_triples"], found["n_strong_components"]) == (1, 4, 2)
    assert "1 among 4 triples" in repr(found) and "'a', 'b', 'c', beating 2 of 3" in repr(found)


def test_slow_searches_are_left_out_for_many_arms(monkeypatch):
    monkeypatch.setattr(inspection, "MAX_ARMS_SEARCHED", 3)
    found = log_of(rows_of(WINS)).inspect()
    assert [found[key] for key in ("sst", "sti", "von_neumann_winner")] == [None] * 3
    assert "not worked out" in str(found) and "with ½ for pairs that never met" in str(found)


def test_the_picture_is_sorted_masks_unseen_pairs_and_keeps_names_as_text():
    names = [r"$\nosuch$", "_b", "$5 or $6", "d"]
    data = log_of(rows_of(WINS, names), names)
    ax = data.plot()
    ax.figure.canvas.draw()  # mathtext would raise
    assert [label.get_text() for label in ax.get_yticklabels()] == [*names[2::-1], "d"]
    cells = ax.images[0].get_array()
    assert np.argwhere(cells.mask).tolist() == [[0, 3], [3, 0]] and cells[0, 2] == 0.9
    assert data.plot(ax, top=2).images[-1].get_array().tolist() == [[0.5, 0.75], [0.25, 0.5]]
    plt.close(ax.figure)
