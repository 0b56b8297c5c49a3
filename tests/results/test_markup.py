import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from jaxduel.core.messages import printable

pytestmark = pytest.mark.filterwarnings("error")
nan = np.nan


def test_csv_keeps_every_digit(swept, tmp_path):
    swept.to_csv(tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text() == swept.to_csv()
    read = pd.read_csv(tmp_path / "table.csv")
    numbers = swept.summary().select_dtypes("number")
    np.testing.assert_allclose(read[numbers.columns], numbers, rtol=1e-14)


def test_a_table_can_be_written_under_the_home_folder(swept, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    swept.to_latex("~/table.tex")
    assert (tmp_path / "table.tex").read_text() == swept.to_latex()


@pytest.mark.parametrize("method", ["to_csv", "to_markdown", "to_latex"])
def test_a_table_replaces_only_what_its_experiment_wrote(make_results, tmp_path, method):
    def writer(seed, final):
        results = make_results([[final]])
        results._curves.attrs["manifest"] = json.dumps({"seed": seed})
        return getattr(results, method)

    first, more_seeds, other = writer(0, [1, 2]), writer(0, [1, 2, 4]), writer(1, [5, 6])
    table, votes = tmp_path / "table", tmp_path / "votes.csv"
    first(table)
    more_seeds(table)
    votes.write_text("ash,oak")
    for write, path in [(other, table), (first, votes)]:
        with pytest.raises(ValueError, match=f"{path.name} .*overwrite=True"):
            write(path)
    assert (table.read_text(), votes.read_text()) == (more_seeds(), "ash,oak")
    other(table, overwrite=True)
    assert table.read_text() == other()


def test_csv_text_is_inert_and_numbers_are_bare(make_results):
    formulas = ["=1+1", "+1", "-A1", "@SUM(1)", " =1", "\t=1"]
    plain = ["../x", 'a,"b"\r\n=1', "50%"]
    grid = {"=k": ("policy", np.array(["=2", -2.5, *[None] * 7], object))}
    text = make_results(np.full((1, 9, 2), -1), ["=e"], formulas + plain, grid=grid).to_csv()
    header, *rows = csv.reader(io.StringIO(text, newline=""), quoting=csv.QUOTE_NONNUMERIC)
    assert [row[1] for row in rows] == [*map(printable, [f"'{x}" for x in formulas] + plain)]
    assert [header[2], rows[0][0], *rows[0][2:4], rows[1][2]] == ["'=k", "'=e", "'=2", -1, -2.5]


def cells(line, separator):
    return [cell.strip() for cell in line.split(separator)]


@pytest.mark.parametrize(
    ("label", "markdown", "latex"),
    [
        ("a_b$", r"a\_b\$", r"a\_b\$"),
        ("a|b", r"a\|b", r"a\textbar{}b"),
        ("<b>&", "&lt;b&gt;&amp;", r"\textless{}b\textgreater{}\&"),
        ("50%\n\n#1", r"50%\\n\\n#1", r"50\%\textbackslash{}n\textbackslash{}n\#1"),
        ("[a](../x)", r"\[a\](../x)", "{[}a](../x)"),
        (r"\input{x}", r"\\input{x}", r"\textbackslash{}input\{x\}"),
        ("007.10", "007.10", "007.10"),
        ("λ=1+1", "λ=1+1", r"$\lambda$=1+1"),
    ],
)
def test_labels_stay_text(make_results, label, markdown, latex):
    results = make_results([[[1, 2]]], [label], [label], grid={"k": ("policy", [label])})
    assert cells(results.to_markdown().splitlines()[2][2:], " | ")[:3] == [markdown] * 3
    assert cells(results.to_latex().splitlines()[4], " & ")[:3] == [latex] * 3


def test_digits_suit_each_environment(make_results):
    final = [[[12000, 13000]], [[0.01231, 0.01233]], [[1 / 3, nan]], [[nan, nan]]]
    lines = make_results(final).without_failures().to_markdown().splitlines()
    means = [cells(line, "|")[3:5] for line in lines[2:]]
    assert means == [["12500", "707"], ["0.01232", "0.00001"], ["0.3333", ""], ["", ""]]


def test_a_quantile_that_rests_on_a_failed_run_is_infinite(make_results):
    results, columns = make_results([[[0.01, 0.02, nan]]]), ["mean", "median", "p95"]
    row = results.to_markdown(columns=columns).splitlines()[2]
    assert cells(row, "|")[1:4] == ["", "0.02000", "∞"]
    assert r"$\ensuremath{\infty}$" in results.to_latex(columns=columns)


def test_numbers_align_right_and_parameters_keep_their_own_digits(swept):
    lines = swept.to_latex().splitlines()
    assert (lines[0], lines[-1]) == (r"\begin{tabular}{llrrlrrrrrrrr}", r"\end{tabular}")
    grid = [cells(line, " & ")[2:5] for line in lines[4:7]]
    assert grid == [["$3$", "$-0.5$", "True"], ["$3$", "1e-06", "False"], ["$3$", "", ""]]


def test_chosen_columns_come_in_their_order_with_the_full_tables_digits(make_results):
    results = make_results([[[10, 11, 12]]], policies=["ours"])
    header, _, row = results.to_markdown(columns=["mean", "policy"]).splitlines()
    assert (header, row) == ("|   mean | policy   |", "|   11.0 | ours     |")
    latex = results.to_latex(columns=["policy", "sd"])
    assert "{lr}" in latex and r"ours     & $1.0$ \\" in latex
    for wrong, message in [(["meen"], "Did you mean 'mean'"), ("mean", "a list"), ([], "a list")]:
        with pytest.raises(ValueError, match=message):
            results.to_latex(columns=wrong)
