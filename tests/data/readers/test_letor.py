import numpy as np
import pytest

import jaxduel as jd
from jaxduel.data.readers import letor

TEXT = "2 qid:7 1:0.5 3:-1 #docid = é\n0 qid:9 2:1e2\n1 qid:7 1:0.25 2:0 3:4\n"


@pytest.mark.parametrize("block_lines", [1, 2000])
@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.upper(),
        TEXT.rstrip(),
        TEXT.replace(" ", "\t"),
        TEXT.replace("\n", "\r"),
        "\ufeff# A note\r\n" + TEXT.replace("\n", " \r\n\r\n"),
        TEXT.replace(" 1:", " 0:").replace(" 2:", " 1:").replace(" 3:", " 2:"),
    ],
)
def test_every_saving_gives_the_same_documents(read_text, monkeypatch, text, block_lines):
    monkeypatch.setattr(letor, "_BLOCK_LINES", block_lines)
    data = read_text(text)
    assert data.features.tolist() == [[0.5, 0, -1], [0, 100, 0], [0.25, 0, 4]]
    assert (data.labels.tolist(), data.query_ids.tolist()) == ([2, 0, 1], [7, 9, 7])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Validation set", "column 1: 'Validation' is not a relevance label"),
        ("#N/A qid:1 1:1", "column 1: '#N/A'"),
        ("nan qid:1 1:1", "column 1: 'nan'"),
        ("1 1:0.5", "column 2: there is no qid"),
        ("1", "column 2: there is no qid"),
        ("1 qid: 1:1", "column 2: there is no qid"),
        ("1 qid:1 1:0,5", "column 3: '1:0,5'"),
        ("1 qid:1 1:1 2:inf", "column 4: '2:inf'"),
        ("1 qid:1 1:1 2", "column 4: '2'"),
        ("1 qid:1 2:1 1:1", "column 4: .*must rise"),
        ("1 qid:1 1025:1", "column 3: .*limit of 1,024"),
        ("1 qid:1 2000000000:1", "column 3: .*limit of 1,024"),
        ("1 qid:1 99999999999999999999:1", "column 3: .*limit of 1,024"),
    ],
)
def test_a_bad_line_is_named(read_text, line, message):
    with pytest.raises(ValueError, match=f"sample.txt, line 5, {message}"):
        read_text(f"{TEXT}\n{line}\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 1:0.5\n0 1:0.25\n", "line 1, column 2: there is no qid"),
        ("1 qid:1\n0 qid:1\n", "no features"),
        ("1 qid:1 1000:1\n" * 50_001, "50,001 documents × 1,000 features, past the limit"),
    ],
    ids=["no qid", "no features", "too large"],
)
def test_a_bad_file_is_refused(read_text, text, message):
    with pytest.raises(ValueError, match=message):
        read_text(text)


@pytest.mark.parametrize("beside", ["rank.train.query", "rank.query"])
def test_a_query_file_stands_in_for_qid(tmp_path, beside):
    path = tmp_path / "rank.train"
    path.write_text("2 1:0.5\n0 2:1 # qid:3\n\n1 1:4\n")
    (tmp_path / beside).write_text("2\r\n1\r\n\r\n")
    data = jd.data.read(path)
    assert (data.query_ids.tolist(), data.labels.tolist()) == ([0, 0, 1], [2, 0, 1])
    assert data.features.tolist() == [[0.5, 0], [0, 1], [4, 0]]
    for sizes, message in [("2\n2", "counts 4 documents, but .* has 3"), ("2\nx", "line 2: 'x'")]:
        (tmp_path / beside).write_text(sizes)
        with pytest.raises(ValueError, match=f"{beside}.*{message}"):
            jd.data.read(path)


def test_query_ids_may_be_text(read_text):
    assert read_text("1 qid:T-1 1:0.5").inspect()["n_queries"] == 1
    data = read_text("1 qid:T-1 1:0.5\n0 qid:t-1 1:2#qid:8\n0 QID:7 1:1\n2 qid:T-1 1:3\n")
    assert data.query_ids.tolist() == ["T-1", "t-1", "7", "T-1"]
    assert data.features.ravel().tolist() == [0.5, 2, 1, 3]
    assert data.to_env(n_arms=2).query_ids.tolist() == [0, 1, 2, 0]


def test_documents_that_nobody_judged_are_left_out(read_text):
    text = "-1 qid:8 1:9\n" + TEXT
    data = read_text(text)
    assert (data.labels.tolist(), data.query_ids.tolist()) == ([2, 0, 1], [7, 9, 7])
    assert data.features[0, 0] == 0.5 and "1: not judged" in repr(data.inspect())
    assert read_text(text, outcomes={-1: "keep"}).labels[0] == -1
    for other in (-2, 0.5):  # on these scales -1 is a grade
        assert read_text(f"{other} qid:8 1:9\n{text}").left_out == {}
    binary = "-1 qid:1 1:1\n1 qid:1 1:2\n"
    with pytest.raises(ValueError, match=r"not relevant or not judged.*outcomes=\{-1: 'keep'\}"):
        read_text(binary)
    assert read_text(binary, outcomes={-1: "skip"}).labels.tolist() == [1]


def test_to_env_takes_the_options_of_queries(read_text):
    spec = read_text(TEXT).to_env(n_arms=5, subset_size=4).spec(1)
    assert (spec.n_arms, spec.dim, spec.subset_size) == (5, 3, 4)


def test_mq2008_gives_its_facts(real_data, facts, read_text):
    name = "contextual/mq2008_fold1_vali.txt"
    data, expected = read_text((real_data / name).read_bytes()), facts[name]
    sizes = np.unique(data.query_ids, return_counts=True)[1]
    assert data.features.shape == (expected["n_rows"], expected["n_features"])
    assert len(sizes) == expected["n_queries"]
    assert (sizes.min(), sizes.max()) == (expected["min_docs"], expected["max_docs"])
    assert np.unique(data.labels).tolist() == expected["labels"]
