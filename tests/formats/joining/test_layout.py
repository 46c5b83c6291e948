"""Corners where sizes belong. The images are 100 by 200, so a box is far outside past x = 110."""

import pytest

from refmap.formats.load import from_coco, load
from tests.formats.samples import annotation, coco, detection, notices, refusal, voc, voc_object

CODE = "boxes-look-like-corners"
LEFTS = range(0, 100, 10)
SIZES = [[x, 5, 10, 10] for x in LEFTS]
# Read as sizes these end at 2x + 10, which is past 110 for x = 60, 70, 80 and 90.
CORNERS = [[x, 5, x + 10, 15] for x in LEFTS]


def truth(boxes, **changes):
    return coco(*(annotation(id=n, bbox=box) for n, box in enumerate(boxes, 1)), **changes)


def found(boxes):
    return [detection(bbox=box) for box in boxes]


@pytest.mark.parametrize(
    ("true", "detected", "named"), [(SIZES, CORNERS, "d.json"), (CORNERS, SIZES, "t.json")]
)
def test_corners_in_a_coco_file_get_a_notice_and_are_read_as_written(files, true, detected, named):
    files({"t.json": truth(true), "d.json": found(detected)})
    dataset = load("t.json", "d.json")
    assert named in notices(dataset)[CODE]
    assert "4 of 10" in notices(dataset)[CODE]
    assert dataset.detections.box.tolist() == detected


def test_corners_in_a_text_file_are_sent_to_their_layout(files):
    rows = "\n".join(f"cat 0.5 {' '.join(map(str, box))}" for box in CORNERS)
    files({"t.json": truth(SIZES), "d/a.txt": rows})
    assert "xyxy" in notices(load("t.json", "d", detections_boxes="xywh"))[CODE]
    assert CODE not in notices(load("t.json", "d"))


@pytest.mark.parametrize(
    "boxes",
    [
        pytest.param([[5, 5, 90, 190]] * 10, id="large objects, which fit either way"),
        pytest.param([[5, 5, 300, 300]] * 10, id="boxes that fit neither way"),
        pytest.param([*CORNERS, [50, 5, 10, 10]], id="one box cannot be corners"),
        pytest.param(CORNERS[1:], id="too few to tell"),
    ],
)
def test_boxes_that_may_well_have_sizes_get_no_notice(boxes):
    assert CODE not in notices(from_coco(truth(SIZES), found(boxes)))


def test_without_image_sizes_nothing_can_be_said():
    assert CODE in notices(from_coco(truth(SIZES), found(CORNERS)))
    assert CODE not in notices(from_coco(truth(SIZES, images=[{"id": 1}]), found(CORNERS)))


def test_corners_in_results_that_pycocotools_would_not_score_are_refused(files):
    files({"t/1.xml": voc(voc_object("1")), "d.json": found(CORNERS)})
    assert "4 of 10 reach far outside" in refusal("t", "d.json")
