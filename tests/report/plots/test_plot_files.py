"""Plots as files, and class names in them."""

import subprocess
import sys
from dataclasses import replace

import matplotlib
import pytest
from matplotlib import font_manager

from refmap.analysis.uncertainty.firmness import firmness
from refmap.api import evaluate
from refmap.exceptions import InputError
from refmap.report import plots
from refmap.report.plots import canvas
from tests.report.samples import svg_texts, write_coco
from tests.scenes import scene

pytestmark = pytest.mark.filterwarnings("error")


def named(*names):
    truths = [[20 * k, 0, 20 * k + 9, 9, k] for k in range(len(names))]
    return replace(scene((truths, [[0, 0, 9, 9, 0, 0.5]])), classes=names)


@pytest.mark.slow
@pytest.mark.parametrize("name", [r"$a$ $\frac{", "_hidden", "<b>&amp;", "交通灯"])
def test_a_class_name_is_text_in_titles_rows_and_legends(tmp_path, name):
    dataset = named(name, "other")
    result = evaluate(dataset)
    for ax, expected in [
        (plots.precision_recall(result, class_name=name), f"{name} at IoU 0.5"),
        (plots.class_ap(firmness(dataset, resamples=0)), name),
        (plots.image_boxes(result, "1"), f"T1 ({name}): found"),
    ]:
        assert plots.save(ax, tmp_path / "plot.svg") == ()
        assert expected in svg_texts((tmp_path / "plot.svg").read_bytes())


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("a\nb\x00", r"a\nb\x00"),
        ("\uffff", r"\uffff"),  # XML has no such character
        ("start" + "-" * 40 + "end", "start…--end"),
        ("一二三四五六七八", "一二…七八"),
    ],
)
def test_a_name_is_one_printable_line_that_keeps_both_ends(name, shown):
    assert canvas.shortened(name, 12) == shown


def test_a_character_that_the_usual_font_lacks_takes_an_installed_one(tmp_path):
    name = "\N{MATHEMATICAL BOLD CAPITAL A}"  # not in DejaVu Sans, but in Matplotlib's other fonts
    ax = plots.precision_recall(evaluate(named(name)))
    ax.figure.savefig(tmp_path / "plain.png")  # Matplotlib itself would warn of a missing glyph
    assert plots.save(ax, tmp_path / "plot.png") == ()


def test_a_png_without_a_font_gives_one_notice_and_no_warnings(tmp_path, monkeypatch, request):
    bundled = matplotlib.get_data_path()
    fonts = [font for font in font_manager.fontManager.ttflist if font.fname.startswith(bundled)]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", fonts)
    canvas.font_with.cache_clear()
    request.addfinalizer(canvas.font_with.cache_clear)
    ax = plots.image_boxes(evaluate(named("猫", "狗")), "1")
    (notice,) = plots.save(ax, tmp_path / "plot.png")
    assert notice.code == "missing-font"
    assert "'狗猫'" in notice.message
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_plot_file_of_another_kind_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"end the name in \.png or \.svg"):
        plots.save(canvas.blank(), tmp_path / "plot.jpg")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_drawing_leaves_matplotlib_as_it_was_and_needs_no_pyplot(tmp_path):
    script = """
import sys, matplotlib
before = dict(dict.items(matplotlib.rcParams))
from refmap.api import evaluate
from refmap.formats.load import load
from refmap.report import plots
result = evaluate(load(*sys.argv[1:3]))
for name in "ab":
    plots.save(plots.image_boxes(result, "1"), f"{name}.svg")
assert dict(dict.items(matplotlib.rcParams)) == before
assert "matplotlib.pyplot" not in sys.modules
"""
    command = [sys.executable, "-c", script, *write_coco(tmp_path, ["cat"])]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "a.svg").read_bytes() == (tmp_path / "b.svg").read_bytes()
