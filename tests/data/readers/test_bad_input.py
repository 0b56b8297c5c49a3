"""Input that is nested, enormous or unprintable, in every format."""

import json

import pytest

import jaxduel as jd
from jaxduel.data.readers import cells, files, log_csv

LOG, RECORD = "winner,loser\nash,oak\n", '{"winner": "ash", "loser": "oak"}\n'
NAMES = "# NUMBER ALTERNATIVES: 2\n# ALTERNATIVE NAME 1: a\n# ALTERNATIVE NAME 2: b\n"
NESTED, CELL = "[" * 600 + "]" * 600, "x" * (cells.MAX_CELL + 1)
ONE, OTHER = (f"{'x' * 100}{middle}{'y' * 100}" for middle in "AB")


def refusal(read, *arguments, **options):
    with pytest.raises(ValueError) as caught:
        read(*arguments, **options)
    message = str(caught.value)
    assert message.isprintable() and len(message) < 500
    return message


BAD_FILES = {
    "nested too deeply": "[" * 10**5,
    "nested too deeply to be a log": RECORD + '{"a":' * 10**5,
    "not a number": f"[[0.5, {NESTED}], [0.5, 0.5]]",
    "must hold text or numbers": f'{{"winner": ["a", {NESTED}], "loser": ["b", "c"]}}',
    "too many digits": f"[[{'9' * 5000}]]",
    "must give two arms": json.dumps({f"c{i}": {f"r{i}": 1} for i in range(1100)}),
    "a cell for each column": json.dumps(
        {"columns": [0] * 1100, "data": [[0] * 1100] + [[]] * 1100}
    ),
    "over 100,000 characters": f"{LOG}{CELL},oak\n",
    "the name 'xxx": f"{NAMES}# ALTERNATIVE NAME 3: {CELL}\n1: 1,2\n",
    "is not a ballot": f"{NAMES}# a{' ' * 10**6}x\n1:{' ' * 10**6}x\n",
    r"header says \x1b": f"{NAMES}# NUMBER VOTERS: \x1b[2J\n1: 1,2\n",
    "header says 1000000000000": f"{NAMES}# NUMBER VOTERS: {10**12}\n1: 1,2\n",
    "past the limit of 1,024": f"1 qid:1 {10**12}:1\n",
    "more columns than the limit": "winner,loser" + "," * 2**14 + "\nash,oak\n",
    "has no name": LOG + "\0,oak\n",
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_refused_in_one_line_that_names_it(read_text, cause):
    message = refusal(read_text, BAD_FILES[cause])
    assert cause in message and "sample.txt" in message


def test_an_endless_line_or_nesting_is_refused_before_the_rest_is_read(read_text, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK", 2**15)
    for start, cause in [
        (LOG, "line 3 is too long"),
        (RECORD + '"', "line 2 is"),
        ("", "line 1 is"),
    ]:
        assert cause in refusal(read_text, (start + "[" * 2**17).encode() + b"\xff")
    on_one_line = json.dumps([json.loads(RECORD)] * 3000)
    for content in (on_one_line, LOG + "ash,oak\r\n" * 2999, RECORD * 3000):
        assert read_text(content).count.sum() == 3000


def test_a_row_of_endless_cells_is_refused_before_it_is_split(read_text, monkeypatch):
    monkeypatch.setattr(log_csv, "_LONG_LINE", 100)
    assert "line 3: the row has more cells" in refusal(read_text, LOG + "1," * 200)
    assert read_text(f'winner,loser,prompt\nash,oak,"{"Well, then " * 50}"').n_arms == 2


@pytest.mark.parametrize(
    "shape", [f"({10**12}, {10**12})", "-" * 9000 + "1", "1+" * 4500 + "1", " " * 2**16], ids=len
)
@pytest.mark.filterwarnings("error")
def test_a_npy_header_is_not_trusted(tmp_path, shape):
    header = f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    path = tmp_path / "p.npy"
    path.write_bytes(b"\x93NUMPY\x02\x00" + len(header).to_bytes(4, "little") + header)
    assert "p.npy" in refusal(jd.data.read, path)


def test_nested_or_enormous_options_are_refused(read_text):
    deep = []
    for _ in range(5000):
        deep = [deep]
    for bad in (deep, CELL):
        for option in ("format", "encoding", "ties", "date_format", "columns", "outcomes"):
            refusal(read_text, LOG, **{option: bad})
        refusal(read_text, LOG, columns={"ties": bad})
        refusal(read_text, LOG, outcomes={"W": bad})
        refusal(jd.data.read, [[0.5, bad], [0.5, 0.5]])


@pytest.mark.parametrize("log", [LOG + "ash\0,oak\n", RECORD + RECORD.replace("ash", r"ash\u0000")])
def test_a_nul_makes_no_second_arm(read_text, log):
    assert read_text(log).names == ["ash", "oak"]


def test_messages_show_where_long_names_differ(read_text):
    assert (
        "xay" in (message := refusal(read_text, f"{LOG}{ONE},{ONE.lower()}")) and "xAy" in message
    )
    message = refusal(read_text, f"{ONE},{OTHER}\nash,oak", format="log")
    assert "xAy" in message and "xBy" in message


def test_the_report_is_printable_aligned_and_tells_names_apart(read_text):
    report = repr(read_text(f"winner,loser\n{ONE},通义\n{OTHER},\x1b[2J\n").inspect())
    lines = report.splitlines()
    assert all(line.isprintable() and len(line) < 250 for line in lines)
    assert min(report.count("xAy"), report.count("xBy")) >= 4 and r"  \x1b[2J  " in report
    assert len({line.replace("通义", "wide").index(" to ") for line in lines[-4:]}) == 1


def test_the_warning_about_unknown_dates_carries_its_option(read_text):
    from jaxduel.cli.console import _with_flags

    with pytest.warns(UserWarning, match="date_format='%d/%m/%Y'") as caught:
        read_text("winner,loser,date\nash,oak,soon\n")
    assert "--date-format %d/%m/%Y" in _with_flags(caught[0].message)
