import io
import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxduel as jd

P = [[0.5, 0.25, 1.0], [0.75, 0.5, 0.6], [0.0, 0.4, 0.5]]
PLAIN = "0.5,0.25,1\n0.75,0.5,0.6\n0,0.4,0.5\n"
NAMED = ",a,b,c\na,0.5,0.25,1\nb,0.75,0.5,0.6\nc,0,0.4,0.5\n"


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace(",", "   "),
        PLAIN.replace(",", "\t\t"),
        PLAIN.replace(",", " , "),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", " ").replace(".", ","),
        PLAIN.replace("0.", "."),
        PLAIN.replace("\n", ",\n"),
        PLAIN.replace("\n", "\n,,\n\n"),
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        "# 0.1,0.2,0.3\n" + PLAIN + "  # the end",
        "Win rates 2024,,\nExported at 12:30\n\n" + PLAIN,
        "3\n" + PLAIN,
        "".join(f",{line}\n" for line in PLAIN.split()),
        "50% 25 % 100%\n75% 50.0% 60%\n0% 40% 50%",
        '"0,5","0,25","1"\n"0,75","0,5","0,6"\n"0","0,4","0,5"',
    ],
)
def test_every_saving_gives_the_same_matrix(read_text, text):
    data = read_text(text)
    assert (data.matrix.tolist(), data.names, data.n_arms) == (P, ["0", "1", "2"], 3)


@pytest.mark.parametrize(
    "names",
    [["a", "b", "c"], ["NA", "007", "Zoë"], ["GPT 4", "a,b", "x;y"], ["0", "1", "2"], list("975")],
)
@pytest.mark.parametrize("sep", [",", ";", "\t", " "])
def test_names_come_from_the_header_the_first_column_or_both(read_text, names, sep):
    frame = pd.DataFrame(P, index=names, columns=names)
    for header, index in [(True, False), (False, True), (True, True)]:
        for corner, title in itertools.product([None, "arm"], ["", "Preferences\n"]):
            text = frame.to_csv(sep=sep, header=header, index=index, index_label=corner)
            data = read_text(title + text)
            assert (data.matrix.tolist(), data.names) == (P, names), text


@pytest.mark.parametrize("sep", [",", ";", "\t", " "])
@pytest.mark.parametrize("diagonal", [0.5, "-"])
def test_names_may_be_in_the_last_column(read_text, sep, diagonal):
    names = ["GPT 4", "NA", "c"]
    frame = pd.DataFrame(P, columns=names).replace(0.5, diagonal).assign(model=names)
    shuffled = frame.iloc[:, [2, 0, 1, 3]]
    for saved, header in [
        (frame, True),
        (frame, False),
        (frame.assign(Remarks="checked"), True),
        (shuffled if diagonal == 0.5 else frame, True),
    ]:
        data = read_text("Rates\n" + saved.to_csv(sep=sep, header=header, index=False))
        assert (data.matrix.tolist(), data.names) == (P, names)


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("sep", ",;\t ")
def test_a_last_column_headed_notes_is_not_read(read_text, index, sep):
    names = ["a", "b", "note"]
    frame = pd.DataFrame(P, names, names)
    for saved in (frame, frame.assign(Comments=["good, so far", "7", "bad"])):
        data = read_text(saved.to_csv(sep=sep, index=index))
        assert (data.matrix.tolist(), data.names) == (P, names)


def test_notes_in_the_last_column_are_not_names(read_text):
    with pytest.raises(ValueError, match="line 2, column 3: 'good' is not a number"):
        read_text("a,b,rating\n0.5,0.75,good\n0.25,0.5,bad\n")
    with pytest.raises(ValueError, match="line 2, column 4: 'good' is not a number"):
        read_text(",a,b,rating\na,0.5,0.75,good\nb,0.25,0.5,bad\n")
    with pytest.raises(ValueError, match=r"line 1, column 2\) is 7"):
        read_text("0.5,7,a\n0.25,0.5,b\n")


def test_names_may_be_fractions_where_both_sides_have_them(read_text):
    names = ["0.1", "0.01", "0.5"]
    data = read_text(pd.DataFrame(P, index=names, columns=names).to_csv())
    assert (data.matrix.tolist(), data.names) == (P, names)


def test_columns_are_paired_with_rows_by_name(read_text):
    frame = pd.DataFrame(P, index=["a a", "b", "é"], columns=["A\xa0a", "B", "e\u0301"])
    assert read_text(frame.iloc[:, [2, 0, 1]].to_csv()).matrix.tolist() == P


@pytest.mark.parametrize("typo", ["O.5", "0.5x", "?", "0..5", "nan", "#DIV/0!"])
@pytest.mark.parametrize("clean", [PLAIN, NAMED, "0.5,0.75\n0.25,0.5"])
def test_a_typo_in_any_cell_is_named_and_never_drops_its_row(read_text, clean, typo):
    skip = int(clean == NAMED)
    for i, j in itertools.product(range(skip, len(clean.split())), repeat=2):
        rows = [line.split(",") for line in clean.split()]
        rows[i][j] = typo
        with pytest.raises(ValueError, match=f"sample.txt.*line {i + 1}, column {j + 1}"):
            read_text("\n".join(map(",".join, rows)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN + "0.1,0.2,0.3", "square, but has 4 rows of 3"),
        ("0.1,0.2,0.3\n" + PLAIN, "square, but has 4 rows of 3"),
        (PLAIN.split("\n", 1)[1], "square, but has 2 rows of 3"),
        (PLAIN.replace(",0.6", ""), "line 2, column 3: the line has 2 cells"),
        (PLAIN.replace("\n", ",ok\n"), "line 1, column 4: 'ok' is not a number"),
        (PLAIN + "Source: us", "line 4.*must start with #"),
        (PLAIN.replace("0.25", ""), "line 1, column 2: the cell is empty"),
        (PLAIN.replace("0.25", '"0.25'), "line 1, column 2: a quote is never closed"),
        (PLAIN.replace("0.25", "25"), r"p\[0, 1\] \(line 1, column 2\) is 25"),
        (PLAIN.replace("0.75,0.5", "0.75,0.51"), r"line 2, column 2.*itself"),
        ("O.5,0,1\n1,0.5,0.5\n0,0.5,0.5", "line 1, column 1: 'O.5' is not a number"),
        ("a,b,a\n" + PLAIN, "line 1, column 3: two arms are named 'a'"),
        (NAMED.replace("b,c", "b,d"), "line 1, column 4: 'd' has no row"),
        ("0.5 0.6\n0.5 0.5", "add up to 1, not 1.1"),
        ("0.50 0.62\n0.40 0.50", "add up to 1, not 1.02"),
        ("0.500 0.610\n0.400 0.500", "add up to 1, not 1.01"),
    ],
)
def test_a_bad_table_is_explained(read_text, text, message):
    with pytest.raises(ValueError, match=message):
        read_text(text)


@pytest.mark.parametrize("text", ["0.5 0.5\n" * 5000, "0.5 " * 5000], ids=["tall", "wide"])
def test_too_many_arms_are_refused(read_text, text):
    with pytest.raises(ValueError, match="more than 4,096 arms"):
        read_text(text)


@pytest.mark.parametrize("text", ["0.5 0.67\n0.34 0.5", "50% 67%\n34% 50%"])
def test_the_files_own_rounding_is_evened_out(read_text, text):
    np.testing.assert_allclose(read_text(text).matrix, [[0.5, 0.665], [0.335, 0.5]])


@given(st.integers(0, 999), st.integers(2, 8), st.sampled_from(["%.2f", "%.3g", "%.2e", "%.18e"]))
def test_any_rounded_matrix_reads_back(read_text, seed, n_arms, style):
    scores = np.random.default_rng(seed).normal(0, 3, n_arms)
    p, file = 1 / (1 + np.exp(scores - scores[:, None])), io.StringIO()
    np.savetxt(file, p, fmt=style)
    matrix = read_text(file.getvalue()).matrix
    np.testing.assert_allclose(matrix, p, atol=0.005)
    np.testing.assert_allclose(matrix + matrix.T, 1, rtol=0, atol=1e-14)


def test_to_env_takes_options_and_names_the_arms(read_text):
    assert read_text(NAMED).to_env(regret="weak").regret_kind == "weak"
    with pytest.raises(ValueError, match=r"sample\.txt has no Condorcet.*'a'.*ties with 'b'"):
        read_text("a b\n0.5 0.5\n0.5 0.5").to_env()


@pytest.mark.parametrize(
    "name", ["arxiv6.txt", "cyclic4.txt", "mslr5_condorcet.csv", "mslr_informational.txt"]
)
def test_real_matrices_give_their_facts(real_data, facts, name):
    data, expected = jd.data.read(real_data / "matrices" / name), facts[f"matrices/{name}"]
    p = data.to_env().p
    wins, borda = (p > 0.5).sum(axis=1), (p.sum(axis=1) - 0.5) / (data.n_arms - 1)
    assert data.n_arms == expected["n_arms"]
    assert np.flatnonzero(wins == data.n_arms - 1).tolist() == [expected["condorcet_winner"]]
    assert wins.max() == expected["copeland_wins"]
    assert borda.argmax() == expected["borda_winner"]
    assert borda.max() == pytest.approx(expected["borda_score"], abs=1e-6)
