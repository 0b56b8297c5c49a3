from xml.etree import ElementTree

import numpy as np
import pytest

from jaxduel.core.messages import text_width
from jaxduel.results import display
from jaxduel.store.tiles import Failure


def page(results):
    root = ElementTree.fromstring(results._repr_html_())
    return root, [[cell.text for cell in row] for row in root.iter("tr")]


def test_jupyter_gets_the_summary_as_a_table(make_results):
    _, (header, first, failed) = page(make_results([[[10, 20, 30], [np.nan] * 3]]))
    assert header[:4] == ["env", "policy", "mean", "sd"]
    assert first == ["env 0", "policy 0", "20", "10", "-5", "45", "20", "29", "3", "0"]
    assert failed == ["env 0", "policy 1", *[None] * 4, "∞", "∞", "3", "3"]


def test_labels_stay_text_in_cells_and_in_notes(make_results):
    label = "<b>R&D</b> $1 or $2"
    results = make_results([[[1, np.nan]]], [label], [label])
    results._failure_codes[0, 0, 1] = Failure.MISSING
    root, rows = page(results)
    assert rows[1][:2] == [label, label]
    assert root[-1].text == f"1 of 2 runs are missing: 1 of {label} on {label}."
    assert "mathjax_ignore" in root.get("class")


@pytest.mark.parametrize(("shape", "last"), [((300, 300), (0, 39)), ((50, 3), (13, 0))])
def test_a_huge_grid_shows_its_first_rows_and_says_so(make_results, shape, last):
    root, rows = page(make_results(np.ones((*shape, 2))))
    assert len(rows) == 41
    assert rows[-1][:2] == [f"env {last[0]}", f"policy {last[1]}"]
    assert f"all {np.prod(shape)} rows" in root[-1].text


def test_control_characters_never_reach_a_terminal_or_a_file(make_results):
    label = "a\x1b[2J"
    results = make_results([[[1, np.nan, np.nan]]], [label], [label])
    results._failure_codes[0, 0, 1] = Failure.MISSING
    texts = [repr(results), results._repr_html_(), *display.describe_failures(results.failures)]
    texts += [display.identification_text(results.identification())]
    for text in [*texts, results.to_csv(), results.to_markdown(), results.to_latex()]:
        assert "\x1b" not in text and "x1b" in text


def test_columns_line_up_beside_wide_characters(make_results):
    results = make_results([[[1, 2], [3, 4]]], ["hard"], ["通义千问", "η-greedy"])
    _, *lines = display.summary_text(results.summary()).splitlines()
    assert len(lines) == 3 and len(set(map(text_width, lines))) == 1


def test_repr_shows_sizes_and_the_table(make_results):
    text = repr(make_results([[[1200, 1269]]], ["hard"], ["greedy"]))
    assert all(part in text for part in ["horizon=100", "n_seeds=2", "hard", "greedy", "1234.5"])
    assert "all 90 rows" in repr(make_results(np.ones((1, 90, 2))))
