import base64

import pytest
from matplotlib import font_manager
from matplotlib.figure import Figure

from acqenv import fonts
from benchmarks.report import plots


def named(name):
    figure = Figure()
    axes = figure.subplots()
    axes.set_yticks([0.5], [name])
    axes.set_title(name)
    return figure


def test_an_installed_font_supplies_what_the_usual_one_lacks(monkeypatch):
    monkeypatch.setattr(fonts, "_installed", lambda: [font_manager.findfont("STIXGeneral")])
    figure = named("ward \u24b6")
    plots.to_png(figure)  # a missing glyph would warn
    assert figure.axes[0].get_title() == "ward \u24b6" and figure.axes[0].title.get_fontfamily()[-1] == "STIXGeneral"


@pytest.fixture
def no_fonts(monkeypatch):
    monkeypatch.setattr(fonts, "_installed", list)


def test_with_no_such_font_a_picture_shows_codes(no_fonts):
    plots.to_png(figure := named("血圧"))
    assert figure.axes[0].get_yticklabels()[0].get_text() == figure.axes[0].get_title() == "<8840><5727>"


def test_and_a_page_leaves_the_text_to_the_browser(no_fonts):
    kind, content = plots.to_data_urls(named("血圧<b>"))[1].split(",")
    assert "svg" in kind and "血圧&lt;b&gt;</text>" in base64.b64decode(content).decode()
