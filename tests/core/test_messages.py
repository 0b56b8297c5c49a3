"""Text in messages."""

import unicodedata

import pytest

from jaxduel.core.messages import printable, readable, text_width


def test_control_characters_become_visible_escapes():
    text = "\x1b[2J\x00\t\r\n\x7f\x85\x9b\u2028\u202e\u2066\udc80\uffff"
    assert printable(text) == r"\x1b[2J\x00\t\r\n\x7f\x85\x9b\u2028\u202e\u2066\udc80\uffff"
    assert printable(printable(text)) == printable(text)


@pytest.mark.parametrize(
    "name", ["通义千问", "می\u200cخواهم\u200f", "👩\u200d🔬", "10\u00a0km\u202f!", "θ", r"C:\new"]
)
def test_real_scripts_are_left_alone(name):
    assert printable(name) == name
    assert readable([name, "other"], 36) == {name: name, "other": "other"}


def test_a_long_name_keeps_its_ends_and_where_it_differs():
    names = [
        f"meta-llama/Llama-3.1-Instruct-{size}-quantised-to-four-bits" for size in ("8B", "70B")
    ]
    assert readable(names[:1], 36) == {names[0]: "meta-llama/Llama-3…tised-to-four-bits"}
    assert list(readable(names, 36).values()) == [
        "meta-llama/L…truct-8B-qua…to-four-bits",
        "meta-llama/L…truct-70B-qu…to-four-bits",
    ]


def test_names_that_differ_in_what_cannot_be_seen_show_it():
    labels = readable(["a b", "a  b", "a b ", "a\tb", "a\u00a0b", "a \u200bb", "c d"], 36)
    assert list(labels.values()) == ["a␣b", "a␣␣b", "a␣b␣", r"a\tb", r"a\xa0b", r"a␣\u200bb", "c d"]


@pytest.mark.parametrize(
    "names",
    [
        [("x" * 50).join(f" {number:04b} ") for number in range(16)],
        ["x" * 1000, "x" * 1001, "x" * 1002],
        ["通" * 100 + middle + "问" * 100 for middle in "义文"],
        ["é", "e\u0301", "é #1", "\x1b", r"\x1b", "", " "],
    ],
)
def test_labels_are_distinct_short_and_printable(names):
    labels = readable(names, 36).values()
    assert len({unicodedata.normalize("NFC", label).strip() for label in labels}) == len(names)
    assert all(text_width(label) <= 44 and label.isprintable() for label in labels)
