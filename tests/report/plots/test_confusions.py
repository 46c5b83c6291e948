"""The confusion matrix as it is drawn. Expected cells are counted from the scenes."""

import pytest

from refmap.analysis.explain.confusion import count_confusions
from refmap.api import evaluate
from refmap.exceptions import InputError
from refmap.report import plots
from tests.scenes import scene

BOX = [0, 0, 10, 10]


def cells(ax):
    """Each count, by predicted and then true class."""
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names == [label.get_text() for label in ax.get_xticklabels()]
    return {
        tuple(names[k] for k in text.get_position()[::-1]): text.get_text() for text in ax.texts
    }


def test_rows_are_predicted_classes_and_columns_true_ones():
    images = ([BOX], [[*BOX, 0, 0.9]]), ([BOX], [[*BOX, 1, 0.8]]), ([[*BOX, 1]], [])
    ax = plots.confusion(evaluate(scene(*images)), score=0.5)
    assert cells(ax) == {("0", "0"): "1", ("1", "0"): "1", ("background", "1"): "1"}
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("predicted class", "true class")


def test_a_yolo_protocol_gets_its_tools_own_matrix():
    # IoU 0.47 is enough for Ultralytics' matrix, and not for a threshold of 0.5.
    result = evaluate(scene(([BOX], [[0, 0, 10, 4.7, 0, 0.9]])), "yolov5")
    assert cells(plots.confusion(result)) == {("0", "0"): "1"}
    apart = {("0", "background"): "1", ("background", "0"): "1"}
    assert cells(plots.confusion(result, iou=0.5)) == apart


def test_the_release_that_was_typed_counts_the_matrix():
    # Before 8.3.30, Ultralytics left out the false positives of an image without a match.
    dataset = scene(([BOX], [[50, 50, 60, 60, 0, 0.9]]))
    totals = [
        count_confusions(evaluate(dataset, name), None, None).matrix.cells.total()
        for name in ("ultralytics-8.3.0", "ultralytics-8.3.89")
    ]
    assert totals == [1, 2]


def test_of_many_classes_the_confused_ones_are_named_and_no_count_is_lost():
    images = [([[*BOX, k]], [[*BOX, 49 if k == 48 else k, 0.9]]) for k in range(50)]
    found = cells(plots.confusion(evaluate(scene(*images))))
    assert (found["49", "48"], found["30 others", "30 others"]) == ("1", "30")
    assert sum(map(int, found.values())) == 50


@pytest.mark.parametrize("name", plots.__all__)
def test_every_plot_refuses_the_wrong_type_of_object(name, tmp_path):
    more = {"image_boxes": ["1"], "save": [tmp_path / "plot.svg"]}.get(name, [])
    with pytest.raises(InputError, match="but got Dataset; pass what"):
        getattr(plots, name)(scene(([BOX], [])), *more)
