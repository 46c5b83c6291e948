"""P, R and the confusion matrix, on the specification's examples."""

import numpy as np
import pytest

from refmap.analysis.ultralytics import best_f1 as table
from refmap.analysis.ultralytics.confusion import confusion_matrix
from refmap.exceptions import InputError
from refmap.kernel.evaluate import evaluate
from refmap.lookup import get_protocol
from refmap.protocols import PROTOCOLS, listed_name
from refmap.releases import RELEASES, release, releases_of
from tests.scenes import scene

YOLOV5 = PROTOCOLS["yolov5"].protocol
BOX, ELSEWHERE = [0, 0, 10, 10], [50, 50, 60, 60]


def protocol_of(version):
    return get_protocol(f"ultralytics-{version}")


@pytest.mark.clause("ultralytics.curves")
def test_p_and_r_are_straight_between_scores_and_level_beyond_them():
    ranks = table.rank_at(np.array([0.9, 0.8, 0.6, 0.1]), np.array([0.8, 0.4]))
    precision, recall = table.by_rank(np.array([False, True]), 2)
    assert table.read(precision, ranks) == pytest.approx([1, 0, 1 / 4, 1 / 2])
    assert table.read(recall, ranks) == pytest.approx([0, 0, 1 / 4, 1 / 2])


@pytest.mark.clause("ultralytics.best-f1")
def test_smoothing_moves_the_confidence_to_the_gentler_slope():
    # The expected confidences are those of ap_per_class in YOLOv5 v6.1 and v7.0.
    found = [[*ELSEWHERE, 0, 0.8], [*BOX, 0, 0.5], [*ELSEWHERE, 0, 0.1]]
    result = evaluate(scene(([BOX], found)), YOLOV5)
    assert table.best_f1(result, smoothed=False).confidence == pytest.approx(499 / 999)
    assert table.best_f1(result).confidence == pytest.approx(464 / 999)


@pytest.mark.clause("ultralytics.best-f1")
def test_an_undetected_class_counts_as_zero_and_one_without_truth_not_at_all():
    dataset = scene(([BOX, [*ELSEWHERE, 1]], [[*BOX, 0, 0.9], [*BOX, 2, 0.9]]))
    best = table.best_f1(evaluate(dataset, YOLOV5))
    assert list(best.per_class) == ["0", "1"]
    assert best.metrics == pytest.approx({"P": 0.5, "R": 0.5, "F1": 0.5})


def test_without_truth_there_is_no_table():
    assert table.best_f1(evaluate(scene(([], [[*BOX, 0, 0.9]])), YOLOV5)) is None


@pytest.mark.clause("ultralytics.confusion")
@pytest.mark.parametrize(
    ("version", "counts"),
    [
        ("8.4.183", [[1, 0, 0], [0, 0, 1], [0, 0, 0]]),
        ("8.4.184", [[0, 0, 1], [1, 0, 0], [0, 0, 0]]),
    ],
)
def test_a_truth_goes_to_the_greatest_overlap_or_later_to_the_highest_score(version, counts):
    dataset = scene(([BOX], [[0, 0, 10, 6, 1, 0.9], [0, 0, 10, 9, 0, 0.5]]))
    assert confusion_matrix(dataset, protocol_of(version)).counts == counts


@pytest.mark.clause("ultralytics.confusion")
@pytest.mark.parametrize(
    ("version", "spare"),
    [("8.3.29", 1), ("8.3.30", 2), ("8.3.55", 3), ("8.4.103", 4), ("8.4.117", 3), ("8.4.171", 4)],
)
def test_which_unpaired_detections_count_depends_on_the_release(version, spare):
    miss = [*ELSEWHERE, 0, 0.9]
    images = ([BOX], [[*BOX, 0, 0.9], miss]), ([], [miss, [*BOX, 0, 0.25]]), ([BOX], [miss])
    matrix = confusion_matrix(scene(*images), protocol_of(version))
    assert matrix.counts == [[1, spare], [1, 0]]


def test_with_no_detections_every_truth_is_missed():
    matrix = confusion_matrix(scene(([BOX], [])), protocol_of("8.4.190"))
    assert matrix.counts == [[0, 0], [1, 0]]


@pytest.mark.parametrize("name", ["yolov7", "coco"])
def test_there_is_no_matrix_where_none_is_modelled(name):
    assert confusion_matrix(scene(([BOX], [])), get_protocol(name)) is None


def test_versions_are_compared_as_numbers():
    assert release("ultralytics", "8.3.9").since == "8.0.185"
    assert release("yolov5", "v6.1-177-gd059d1d").since == "6.1"
    assert release("yolov7", "2022-7-6").protocol == "yolov7"
    assert releases_of("coco") == ()
    with pytest.raises(InputError, match="not known"):
        release("yolov5", "3.1")


@pytest.mark.parametrize("each", RELEASES[1:], ids=lambda each: each.since)
def test_a_release_has_the_protocol_that_its_name_gives(each):
    assert listed_name(f"{each.tool}-{each.since}") == each.protocol
