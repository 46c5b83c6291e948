"""Rows that fit several formats are read in the one under which the two sources agree.

Each expected box is derived from the row that the test writes.
"""

import pytest

from refmap.formats.load import load
from tests.formats.samples import detections, notices, refusal, truths, voc, voc_object

SMALL = "0 0.25 0.25 0.125 0.125"  # inside its image as cxcywh and as xywh
AS_CENTRE, AS_CORNER = (0.1875, 0.1875, 0.3125, 0.3125), (0.25, 0.25, 0.375, 0.375)


def table(box):
    return "image,class,score,xmin,ymin,xmax,ymax\na,0,0.9," + ",".join(map(str, box))


@pytest.mark.parametrize(("box", "code"), [(AS_CENTRE, "yolo"), (AS_CORNER, "text")])
def test_the_detections_settle_the_layout_of_the_labels(files, box, code):
    files({"t/a.txt": SMALL, "d.csv": table(box)})
    dataset = load("t", "d.csv", detections_boxes="xyxy-rel")
    assert truths(dataset) == [("a", "0", *box)]
    assert f"{code}-assumed" in notices(dataset)


@pytest.mark.parametrize("row", ["0 0.5 0.25 0.25 0.125 0.125", "0 0.25 0.25 0.125 0.125 0.5"])
def test_the_labels_settle_whether_the_score_comes_first_or_last(files, row):
    files({"labels/a.txt": SMALL, "d/a.txt": row})
    assert detections(load("labels", "d")) == [("a", "0", *AS_CENTRE, 0.5)]


def test_rows_that_agree_in_two_formats_are_refused_with_both(files):
    files({"labels/a.txt": "0 0.25 0.25 0.25 0.25", "d/a.txt": "0 0.25 0.25 0.25 0.25 0.25"})
    message = refusal("labels", "d")
    assert "detections_format='yolo', or detections_format='text'" in message


def test_a_stated_layout_that_the_labels_contradict_is_refused_and_not_overruled(files):
    files({"labels/a.txt": SMALL, "d/a.txt": f"{SMALL} 0.96"})
    assert "detections_format='yolo'" in refusal("labels", "d", detections_boxes="xywh-rel")


@pytest.mark.parametrize("name", ["cat", "voc_2007_det_test_cat", "comp4_det_test_cat"])
def test_voc_results_are_found_whatever_comes_before_the_class(files, name):
    files({"t/a.xml": voc(voc_object()), f"d/{name}.txt": "a 0.5 10 20 40 60"})
    dataset = load("t", "d")
    assert detections(dataset) == [("a", "cat", 10, 20, 40, 60, 0.5)]
    assert dataset.benchmark.startswith("voc")


@pytest.mark.parametrize("shape", ["0 0 9 0 9 9 0 9", "0 0 9 9"])
def test_dota_results_need_no_task_in_their_names(files, shape):
    files({"t/P1.txt": "0 0 9 0 9 9 0 9 ship 0", "d/ship.txt": f"P1 0.5 {shape}"})
    dataset = load("t", "d")
    assert (detections(dataset), dataset.benchmark) == ([("P1", "ship", 0, 0, 9, 9, 0.5)], "dota")
