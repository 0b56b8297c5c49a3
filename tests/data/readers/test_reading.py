import pytest

import jaxduel as jd
from jaxduel.data.readers import reading
from jaxduel.data.readers.files import MAX_BYTES

MATRIX = "é,b\n0.5,0.75\n0.25,0.5\n"
LETOR = "1 qid:1 1:0.5\n0 qid:1 1:0.25\n"


def test_the_content_decides_unless_a_format_is_given(read_text):
    assert [read_text(MATRIX).kind, read_text(LETOR).kind] == ["matrix", "queries"]
    with pytest.raises(ValueError, match="not a relevance label"):
        read_text(MATRIX, format="letor")
    with pytest.raises(ValueError, match="Did you mean 'letor'"):
        read_text(LETOR, format="LETOR")


def test_a_new_format_needs_only_its_entry(read_text, monkeypatch):
    entry = (lambda source, text: text == "mine", lambda source, text, options: text)
    monkeypatch.setitem(reading.TEXT_FORMATS, "mine", entry)
    assert [read_text("mine"), read_text(MATRIX, format="mine")] == ["mine", MATRIX]
    assert read_text(MATRIX).kind == "matrix"


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("label,a,b\na,0.5,0.75\nb,0.25,0.5", ["a", "b"]),
        ("Winner,A,B\nA,0,3\nB,1,0", ["A", "B"]),
        ("#winner,loser\n0.5,0.75\n0.25,0.5", ["0", "1"]),
        ("# NUMBER ALTERNATIVES: 2\n0.5,0.75\n0.25,0.5", ["0", "1"]),
        ("1 000;2 000\n0.5;0.75\n0.25;0.5", ["1 000", "2 000"]),
        (",A,a\na,0.75,0.5\nA,0.5,0.25", ["a", "A"]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_matrix_is_a_matrix_whatever_its_words(read_text, text, names):
    data = read_text(text)
    assert (data.names, data.matrix.tolist()) == (names, [[0.5, 0.75], [0.25, 0.5]])


def test_a_matrix_takes_every_option_of_its_environment(read_text):
    assert read_text(MATRIX).to_env(winner="borda", regret="weak").regret_kind == "weak"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_needs_its_option(read_text, encoding):
    with pytest.raises(ValueError, match=f"cannot be decoded.*encoding='{encoding}'"):
        read_text(MATRIX.encode(encoding))
    assert read_text(MATRIX.encode(encoding), encoding=encoding).names == ["é", "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n# nothing\n", "empty"),
        (";;\n;;\n", "empty"),
        (b"PK\x03\x04\x00\x8b", "binary"),
        (b"\x93NUMPY", "damaged"),
        ("p,q,r\na,b,left\n", r"row 1: its columns \('p', 'q', 'r'\).*as in columns="),
        ("date,who,won\n" + "2024-03-01 18:00,ash,oak\n" * 5, "'date', 'who', 'won'.*two arms"),
        ("Host,HS,GS,Guest\n" + "ash,2,1,oak\n" * 9, "'Host', 'HS'.*two arms"),
        ("Host,Guest,HS,GS\n" + "ash,oak,2,1\n" * 5000, "'Host', 'Guest'.*two arms"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_file_without_data_is_refused(read_text, content, message):
    with pytest.raises(ValueError, match=f"sample.txt.*{message}"):
        read_text(content)


def test_what_cannot_be_opened_is_named(tmp_path, read_text):
    with pytest.raises(ValueError, match=r"absent\.csv: No such file"):
        jd.data.read(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="a folder"):
        jd.data.read(tmp_path)
    with pytest.raises(ValueError, match="encoding 'utf-9' is unknown"):
        read_text(MATRIX, encoding="utf-9")


def test_a_huge_file_is_refused(tmp_path):
    with open(tmp_path / "huge.txt", "wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(ValueError, match="bytes, past the limit"):
        jd.data.read(tmp_path / "huge.txt")
