"""Text in messages."""

import pytest

from jaxduel.core.messages import printable


def test_control_characters_become_visible_escapes():
    text = "\x1b[2J\x00\t\r\n\x7f\x85\x9b\u2028\u202e\u2066\udc80\uffff"
    assert printable(text) == r"\x1b[2J\x00\t\r\n\x7f\x85\x9b\u2028\u202e\u2066\udc80\uffff"
    assert printable(printable(text)) == printable(text)


@pytest.mark.parametrize(
    "name", ["通义千问", "می\u200cخواهم\u200f", "👩\u200d🔬", "10\u00a0km\u202f!", "θ", r"C:\new"]
)
def test_real_scripts_are_left_alone(name):
    assert printable(name) == name
