import json

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import jaxduel as jd

P = np.array([[0.5, 0.25, 1.0], [0.75, 0.5, 0.6], [0.0, 0.4, 0.5]])
WINS = np.array([[0, 3, 1200], [1, 0, 0], [7, 2, 0]])
COUNTS = "0,3,1200\n1,0,0\n7,2,0\n"


def wins(data):
    assert data.kind == "counts"
    return data.wins.tolist()


@pytest.mark.parametrize("mark", ["0", "", "-", "NaN"])
@pytest.mark.parametrize("names", [["a", "b", "c"], ["NA", "007", "x"], ["0", "1", "2"]])
def test_counts_may_have_names_and_any_empty_diagonal(read_text, mark, names):
    frame = pd.DataFrame(np.where(np.eye(3), mark, WINS.astype(str)), index=names, columns=names)
    for header, index, sep in [(True, True, ","), (True, False, ";"), (False, True, "\t")]:
        data = read_text("Wins\n" + frame.to_csv(sep=sep, header=header, index=index))
        assert (wins(data), data.names) == (WINS.tolist(), names)
    assert wins(read_text(frame.to_csv(header=False, index=False))) == WINS.tolist()


@pytest.mark.parametrize(
    "text",
    [
        COUNTS.replace("1200", '"1,200"'),
        COUNTS.replace(",", ";").replace("1200", "1.200"),
        "\n".join(" ".join(f"{n:.3f}" for n in row) for row in WINS),
        COUNTS.replace(",", ";").replace("1200", "1\xa0200"),
        "How often a beats b, with the winner in rows\n" + COUNTS,
        json.dumps(WINS.tolist()),
    ],
)
def test_every_spelling_gives_the_same_counts(read_text, text):
    assert wins(read_text(text)) == WINS.tolist()


def test_halves_are_a_tie(read_text):
    data = read_text("0 3.5\n1.5 0")
    assert (wins(data), data.count[data.score == 0.5].sum()) == ([[0, 3.5], [1.5, 0]], 1)


def test_weighted_wins_are_kept_exactly_if_they_are_said_to_be_counts(read_text):
    with pytest.raises(ValueError, match="weighted wins, give format='counts'"):
        read_text("0 2.25\n1.5 0")
    assert wins(read_text("0 2.25\n1.5 0", format="counts")) == [[0, 2.25], [1.5, 0]]


@pytest.mark.parametrize(
    "text", ["0 0.25\n0.75 0", "- 25%\n75% -", "50 25\n75 50", ",0.25\n0.75,", ";0,25\n0,75;"]
)
def test_probabilities_may_have_an_empty_diagonal_or_be_percentages(read_text, text):
    assert read_text(text).matrix.tolist() == [[0.5, 0.25], [0.75, 0.5]]


@pytest.mark.parametrize(("text", "p"), [("0 1\n0 0", 1), ("0 60\n40 0", 0.6)])
def test_what_could_be_either_is_refused(read_text, recwarn, text, p):
    with pytest.raises(ValueError, match="format='counts' or format='matrix'"):
        read_text(text)
    for kind in ["matrix", "counts"]:
        data = read_text(text, format=kind)
        assert (data.kind, data.matrix[0, 1]) == (kind, p)
    assert not recwarn


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 -1\n2 0", r"p\[0, 1\] \(line 1, column 2\) is -1; a count"),
        ("0 2.5\n2 0", "is 2.5; a count"),
        ("0 1e20\n2 0", "a count"),
        ("0 1.000\n2.000 0", "plain digits"),
        ("0 0.7\n0.7 0", "add up to 1"),
        ("0 3 3\n1 0 1\n1 3 4", "format='counts'"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_bad_counts_are_explained(read_text, text, message):
    with pytest.raises(ValueError, match=message):
        read_text(text)


def test_arrays_and_npy_files_are_read(tmp_path):
    for values, kind in [(P, "matrix"), (WINS, "counts")]:
        np.save(tmp_path / "p.npy", values)
        for source in [tmp_path / "p.npy", values, values.tolist(), pd.DataFrame(values)]:
            data = jd.data.read(source)
            assert (data.kind, data.names) == (kind, ["0", "1", "2"])
            np.testing.assert_array_equal(data.wins if kind == "counts" else data.matrix, values)


def test_a_frames_columns_are_paired_with_its_rows_by_name():
    names = ["left", "b", "c"]
    frame = pd.DataFrame(P, index=names, columns=["LEFT", "b", "c"])
    shuffled = frame.iloc[:, [2, 0, 1]]
    last = shuffled.assign(arm=names).reset_index(drop=True)
    for source in [shuffled, shuffled.reset_index(), pd.DataFrame(P, columns=names), last]:
        data = jd.data.read(source)
        assert (data.matrix.tolist(), data.names) == (P.tolist(), names)
    with pytest.raises(ValueError, match="'d' has no row"):
        jd.data.read(frame.rename(columns={"c": "d"}))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.array([[0.5, None], [0.5, 0.5]]), "not a .npy file of numbers"),  # needs pickle
        (np.zeros((2, 3)), "must be a square matrix"),
        (np.array([["x", "y"], ["y", "x"]]), "'x', not a number"),
        (np.array([[0.5, np.nan], [0.5, 0.5]]), r"p\[0, 1\] is nan"),
    ],
)
def test_a_bad_npy_file_is_explained(tmp_path, values, message):
    np.save(tmp_path / "p.npy", values)
    with pytest.raises(ValueError, match=f"p.npy.*{message}"):
        jd.data.read(tmp_path / "p.npy")


def test_too_many_arms_are_refused_before_they_are_copied():
    with pytest.raises(ValueError, match="100,000 arms, past the limit"):
        jd.data.read(np.broadcast_to(0.5, (100_000, 100_000)))


def test_a_crosstab_is_not_taken_for_a_log():
    table = pd.crosstab(pd.Series([*"AAAB"], name="winner"), pd.Series([*"BBBA"], name="loser"))
    assert wins(jd.data.read(table)) == wins(jd.data.read(table.reset_index())) == [[0, 3], [1, 0]]


def test_a_damaged_npy_file_is_explained(tmp_path):
    path = tmp_path / "p.npy"
    np.save(path, P)
    whole = path.read_bytes()
    damaged = [
        whole[:5],
        whole[:40],
        whole[:-1],
        whole.replace(b"}", b"("),
        whole.replace(b"<f8", b",f8"),
    ]
    for content in damaged:
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            jd.data.read(path)
    np.savetxt(path, P)
    np.testing.assert_array_equal(jd.data.read(path).matrix, P)


def test_odd_arrays_are_not_misread():
    assert wins(jd.data.read(csr_array(WINS))) == WINS.tolist()
    with pytest.raises(ValueError, match=r"p\[0, 1\] is nan"):
        jd.data.read(np.ma.masked_equal(WINS, 3))
    with pytest.raises(ValueError, match="times, not numbers"):
        jd.data.read(WINS.astype("timedelta64[ns]"))
