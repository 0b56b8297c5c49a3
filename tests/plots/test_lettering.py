"""Names stay readable in figures, whichever fonts this machine has."""

import io
from pathlib import Path
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib.font_manager import fontManager

from jaxduel.plots import lettering, style
from jaxduel.plots.matrix import plot_matrix

pytestmark = pytest.mark.filterwarnings("error")
CHINESE = ["通义", "文心"]


@pytest.fixture(autouse=True)
def only_matplotlibs_fonts(monkeypatch):
    own = [f for f in fontManager.ttflist if Path(f.fname).is_relative_to(mpl.get_data_path())]
    monkeypatch.setattr(fontManager, "ttflist", own)
    yield
    lettering._find_fonts.cache_clear()


def install_font(path, characters):
    """A font in which each of the characters is a triangle."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((400, 800))
    pen.lineTo((800, 0))
    pen.closePath()
    glyphs = dict.fromkeys([".notdef", *(f"uni{ord(c):X}" for c in characters)], pen.glyph())
    font = FontBuilder(1000)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap({ord(c): f"uni{ord(c):X}" for c in characters})
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": path.stem, "styleName": "Regular", "psName": path.stem})
    font.setupOS2()
    font.setupPost()
    font.save(path)
    fontManager.addfont(path)


@pytest.fixture(params=["legend", "ticks", "matrix"])
def draw(request, make_results):
    """Draws names, with the first as the title too. Gives the figure and the names' texts."""

    def draw(names):
        n = len(names)
        if request.param == "legend":
            ax = make_results(np.ones((1, n, 2)), names[:1], names).plot()
            return ax.figure, ax.get_legend().get_texts()
        if request.param == "matrix":
            ax = plot_matrix(None, names[0], names, np.full((n, n), 0.5), np.ones((n, n), bool))
        else:
            (ax,) = style.new_panels(1)
            style.set_ticks(ax, "y", names)
            style.set_axis_labels(ax, names[0], "y")
        return ax.figure, ax.get_yticklabels()

    return draw


def save(figure, *formats):
    """As a user would. matplotlib warns of each glyph that it lacks, which fails the test."""
    for format in formats:
        figure.savefig(file := io.BytesIO(), format=format, dpi=30)
        if format == "svg":
            ElementTree.fromstring(file.getvalue())


def test_awkward_names_are_distinct_and_leave_room_in_a_well_formed_svg(draw):
    long = [f"{'x' * 10_000}{middle}{'y' * 10_000}" for middle in "AB"]
    figure, texts = draw(["\x1b[31m\x00\uffff", "a b", "a  b", *long])
    save(figure, "svg")
    labels = [text.get_text().replace("\n", "") for text in texts]
    assert labels[:3] == [r"\x1b[31m\x00\uffff", "a␣b", "a␣␣b"]
    assert "xAy" in labels[3] and "xBy" in labels[4]
    assert max(figure.get_size_inches()) < 9
    assert min(figure.axes[0].get_position().size * figure.get_size_inches()) > 1


def test_without_a_font_there_is_one_message_and_the_labels_differ(draw):
    with pytest.warns(UserWarning, match="Install.*Noto Sans CJK") as caught:
        figure, texts = draw(CHINESE)
    save(figure, "png")
    assert len(caught) == 1
    assert [text.get_text() for text in texts] == [r"\u901a\u4e49", r"\u6587\u5fc3"]


def test_installed_fonts_are_used_and_no_setting_changes(draw, tmp_path):
    install_font(tmp_path / "One.ttf", "通义文")
    install_font(tmp_path / "Other.ttf", "心")
    install_font(tmp_path / "ColorEmoji.ttf", "通义文心")
    figure, texts = draw(CHINESE)
    save(figure, "png", "pdf", "svg")
    assert [text.get_text() for text in texts] == CHINESE
    assert texts[0].get_fontfamily() == ["sans-serif", "One", "Other"]
    assert mpl.rcParams["font.family"] == ["sans-serif"]


def test_an_old_matplotlib_says_what_it_cannot_draw(monkeypatch):
    monkeypatch.setattr(mpl, "__version_info__", (3, 9, 0))
    with pytest.warns(UserWarning, match="only from 3.11"):
        labels, _ = lettering.lettering(style.new_panels(1)[0], ["عربي", "😀"], 36)
    assert labels == ["عربي", r"\U0001f600"]


def test_titles_are_told_from_those_of_the_other_panels():
    names = [f"{'x' * 200}{middle}{'y' * 200}" for middle in "AB"]
    for ax, name in zip(style.new_panels(2), names, strict=True):
        style.set_title(ax, name, names)
        assert name[199:202] in ax.get_title().replace("\n", "")
