"""What the charts draw. Expected values are derived in the comments."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

from refmap.analysis.compare.compare import compare
from refmap.analysis.explain.errors import analyse_errors
from refmap.analysis.uncertainty.firmness import firmness
from refmap.api import evaluate
from refmap.exceptions import InputError
from refmap.lookup import get_protocol
from refmap.report import plots
from tests.report.samples import legend
from tests.scenes import scene

TRUTHS = [[20 * i, 0, 20 * i + 10, 10] for i in range(4)]
# A hit with IoU 0.92, a stray box, and a hit with IoU 0.62, among four truths: the envelope is 1 up
# to recall 1/4 and 2/3 up to 1/2. A second class has one truth, which is found exactly.
FOUND = [[0, 0, 10, 9.2, 0, 0.9], [0, 50, 10, 60, 0, 0.8], [20, 0, 30, 6.2, 0, 0.7]]
ONE = scene((TRUTHS, FOUND))
TWO_CLASSES = [*TRUTHS, [0, 80, 9, 89, 1]], [*FOUND, [0, 80, 9, 89, 1, 0.5]]
TWO = scene(TWO_CLASSES)


def area_under(line):
    x, y = line.get_data()
    return np.sum(np.diff(x) * (y[1:] + y[:-1]) / 2)


def rows(ax):
    names = [label.get_text() for label in ax.get_yticklabels()]
    return list(zip(names, [text.get_text() for text in ax.texts], strict=True))


@pytest.mark.parametrize("exact", [False, True])
def test_the_drawn_area_and_samples_are_the_three_kinds_of_ap(exact):
    ax = plots.precision_recall(evaluate(ONE, exact=exact))
    envelope, raw, eleven, hundred_and_one = ax.lines
    assert raw.get_xydata() == pytest.approx(np.array([[0.25, 1], [0.25, 0.5], [0.5, 2 / 3]]))
    assert area_under(envelope) == pytest.approx(1 / 4 + 1 / 4 * 2 / 3)
    assert eleven.get_ydata().mean() == pytest.approx((3 + 3 * 2 / 3) / 11)
    assert hundred_and_one.get_ydata().mean() == pytest.approx((26 + 25 * 2 / 3) / 101)
    assert legend(ax)[1:] == [
        "envelope: all-point AP 0.4167",
        "samples: 11-point AP 0.4545",
        "samples: 101-point AP 0.4224 (this protocol)",
    ]


def test_a_ramp_is_drawn_with_the_area_that_it_adds():
    ax = plots.precision_recall(evaluate(ONE, "yolov5"))
    assert area_under(ax.lines[0]) == pytest.approx(5 / 12 + (1 / 2 * 2 / 3) / 2)
    assert legend(ax)[-1].startswith("samples: trapezoid AP")


def test_a_long_tail_of_false_positives_adds_few_points_to_a_curve():
    tail = [[0, 50, 10, 60, 0, 0.5 - i / 1e5] for i in range(20_000)]
    ax = plots.precision_recall(evaluate(scene((TRUTHS, FOUND + tail)), "tutorial"))
    assert max(len(line.get_xdata()) for line in ax.lines) < 200
    assert area_under(ax.lines[0]) == pytest.approx(5 / 12)


def test_the_curve_of_all_classes_is_the_mean_of_their_envelopes():
    mean = plots.precision_recall(evaluate(TWO)).lines[0].get_ydata()
    assert mean[[0, 40, 100]] == pytest.approx([1, (2 / 3 + 1) / 2, 1 / 2])


def test_the_histogram_has_each_true_positive_in_the_bin_of_its_iou():
    def filled(**options):
        bars = plots.iou_histogram(evaluate(TWO), **options).patches
        return {round(bar.get_x(), 3): bar.get_height() for bar in bars if bar.get_height()}

    assert filled() == {0.6: 1, 0.9: 1, 0.975: 1}
    assert filled(class_name="0", iou=0.75) == {0.9: 1}


def test_ap_falls_at_the_thresholds_that_the_matches_miss():
    line = plots.ap_by_threshold(evaluate(TWO), class_name="0").lines[0]
    assert line.get_ydata() == pytest.approx([(26 + 25 * 2 / 3) / 101] * 3 + [26 / 101] * 6 + [0])


def test_a_protocol_with_one_threshold_is_swept_over_its_own_classes():
    protocol = replace(get_protocol("tutorial"), classes=("0",), class_agnostic=True)
    sweep, own = plots.ap_by_threshold(evaluate(TWO, protocol, iou=0.33)).lines
    values = dict(sweep.get_xydata())
    assert [values[t] for t in (0.1, 0.33, 0.65, 0.95)] == pytest.approx([5 / 12, 5 / 12, 1 / 4, 0])
    assert own.get_xdata() == [0.33]


def test_each_error_bar_is_as_long_as_its_gain():
    ax = plots.error_breakdown(analyse_errors(evaluate(ONE, "tutorial")))
    # Without the stray box AP is 1/2, and without the two missed truths it is 5/6.
    gains = [0, 0, 0, 0, 1 / 12, 5 / 12, 1 / 12, 5 / 12]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(gains)
    assert rows(ax)[4:6] == [("background (1)", "+0.0833"), ("missed (2)", "+0.4167")]


def test_classes_are_drawn_worst_first_each_with_its_own_interval():
    found = firmness(scene(TWO_CLASSES, TWO_CLASSES), "tutorial", resamples=5)
    ax = plots.class_ap(found)
    assert rows(ax) == [("0", "0.417"), ("1", "1.000")]
    # With two equal images, every resample is the data itself.
    spans = np.array(ax.collections[0].get_segments())
    assert spans == pytest.approx(np.array([[[5 / 12, 0], [5 / 12, 0]], [[1, 1], [1, 1]]]))


def test_very_many_classes_are_numbered_and_keep_the_plot_short():
    many = scene(([[0, 0, 9, 9, k] for k in range(150)], []))
    ax = plots.class_ap(firmness(many, "tutorial", resamples=0))
    assert len(ax.lines[-1].get_xdata()) == 150
    assert ax.figure.get_figheight() < 10


def test_the_waterfall_runs_from_one_value_to_the_other():
    ax = plots.waterfall(compare(ONE, from_protocol="voc2007", to_protocol="voc2012"))
    steps = [("voc2007", "0.4545"), ("integration\n→ all-point", "-0.0379"), ("voc2012", "0.4167")]
    assert rows(ax) == steps
    (bar,) = ax.patches
    assert (bar.get_x(), bar.get_x() + bar.get_width()) == pytest.approx((5 / 11, 5 / 12))


DRAW = {
    "precision_recall": lambda d, **ax: plots.precision_recall(evaluate(d), **ax),
    "iou_histogram": lambda d, **ax: plots.iou_histogram(evaluate(d), **ax),
    "ap_by_threshold": lambda d, **ax: plots.ap_by_threshold(evaluate(d), **ax),
    "error_breakdown": lambda d, **ax: plots.error_breakdown(analyse_errors(evaluate(d)), **ax),
    "class_ap": lambda d, **ax: plots.class_ap(firmness(d, resamples=2), **ax),
    "image_boxes": lambda d, **ax: plots.image_boxes(evaluate(d), "1", **ax),
}


@pytest.mark.parametrize("kind", DRAW)
def test_a_plot_of_nothing_says_why_on_the_axes_that_it_is_given(kind):
    ax = Figure().add_subplot()
    assert DRAW[kind](scene(([], [])), ax=ax) is ax
    (reason,) = ax.texts
    assert "no " in reason.get_text() or "undefined" in reason.get_text()


@pytest.mark.parametrize(
    "draw", [plots.precision_recall, plots.iou_histogram, plots.ap_by_threshold]
)
def test_a_plot_of_an_unknown_class_is_refused(draw):
    with pytest.raises(InputError, match="no class 'cat'"):
        draw(evaluate(TWO), class_name="cat")


@pytest.mark.parametrize("plot", [plots.iou_histogram, plots.ap_by_threshold])
def test_the_only_class_is_called_by_its_name(plot):
    dataset = replace(scene((TRUTHS, FOUND)), classes=("cat",))
    assert plot(evaluate(dataset)).get_title("left").startswith("cat: ")
