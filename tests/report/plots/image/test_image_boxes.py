"""One image's boxes. Expected overlaps are worked out from the boxes' sides."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from PIL import Image

from refmap.api import evaluate
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.report import plots
from refmap.report.plots.image.marks import LOOKS, TRUTH_LOOKS
from tests.report.samples import legend
from tests.scenes import CROWD, DIFFICULT, scene

BOX = [0, 0, 10, 10]
COINCIDENT = scene(([BOX], [[*BOX, 0, 0.9], [*BOX, 0, 0.8], [*BOX, 0, 0.8]]))


def test_each_box_of_a_small_scene_is_listed_with_its_score_outcome_and_overlap():
    truths = [BOX, [20, 0, 30, 10], [40, 0, 60, 20, 0, CROWD]]
    found = [[20, 0, 24, 10, 0, 0.7], [0, 0, 10, 8, 0, 0.9], [45, 5, 50, 10, 0, 0.6]]
    assert legend(plots.image_boxes(evaluate(scene((truths, found))), "1"))[:6] == [
        "T1: found",
        "T2: missed",
        "T3: crowd",
        "D2, score 0.9: true positive, IoU 0.8 with T1",
        "D1, score 0.7: false positive, IoU 0.4 with T2",
        "D3, score 0.6: ignored match, overlap 1 with T3",
    ]


def test_the_drawn_outcomes_follow_the_threshold_and_the_protocol():
    dataset = scene(([[*BOX, 0, DIFFICULT]], [[0, 0, 10, 8, 0, 0.9]]))
    assert legend(plots.image_boxes(evaluate(dataset, "coco"), "1", iou=0.85))[0] == "T1: missed"
    ax = plots.image_boxes(evaluate(dataset, "voc2007"), "1")
    assert legend(ax)[:2] == ["T1: difficult", "D1, score 0.9: ignored match, IoU 0.818 with T1"]
    assert ax.patches[0].get_width() == 11


def test_an_overlap_just_under_a_threshold_is_not_shown_as_on_it():
    dataset = scene(([[0, 0, 10_000, 1]], [[0, 0, 4999, 1, 0, 0.9]]))
    assert "false positive, IoU 0.4999 with" in legend(plots.image_boxes(evaluate(dataset), "1"))[1]


def test_coincident_boxes_and_their_tags_do_not_hide_each_other():
    ax = plots.image_boxes(evaluate(COINCIDENT), "1")
    ax.figure.draw_without_rendering()
    assert len({patch.get_x() for patch in ax.patches}) == 4
    assert [tag.get_text() for tag in ax.texts] == ["T1", "D1 0.9", "D2 0.8", "D3 0.8"]
    extents = [tag.get_window_extent() for tag in ax.texts]
    assert not any(a.overlaps(b) for a, b in combinations(extents, 2))
    assert legend(ax)[-1] == "Shared edges are drawn slightly apart."


def test_every_listed_box_has_a_tag_even_in_a_corner():
    found = [[0, 95, 5, 100, 0, 0.5]] * 6
    ax = plots.image_boxes(evaluate(scene(([[0, 95, 5, 100]] * 5 + [[95, 0, 100, 5]], found))), "1")
    assert len(ax.texts) == 12


def test_outcomes_differ_in_more_than_colour():
    looks = [(kind in TRUTH_LOOKS, look.line, look.hatch) for kind, look in LOOKS.items()]
    assert len(set(looks)) == len(LOOKS)


def test_a_crowded_image_is_summed_up_and_hidden_detections_are_counted():
    truths = [[20 * i, 0, 20 * i + 10, 10] for i in range(10)]
    found = [[*box, 0, 1 - i / 10] for i, box in enumerate(truths[:8])]
    ax = plots.image_boxes(evaluate(scene((truths, found))), "1", min_score=0.55)
    assert legend(ax) == ["objects, found: 8", "objects, missed: 2", "detections, true positive: 5"]
    assert "3 scored under 0.55" in ax.get_title("left")


@pytest.mark.parametrize("in_pixels", [True, False])
def test_a_picture_is_turned_as_its_exif_says(tmp_path, in_pixels):
    stored = Image.new("RGB", (40, 20), "white")
    stored.putpixel((0, 0), (255, 0, 0))
    exif = Image.Exif()
    exif[0x0112] = 6  # shown a quarter turn clockwise, so the top left goes to the top right
    stored.save(tmp_path / "turned.png", exif=exif)
    dataset = replace(scene(([[0, 0, 1, 1]], [])), in_pixels=in_pixels)
    ax = plots.image_boxes(evaluate(dataset), "1", picture=tmp_path / "turned.png")
    shown = np.asarray(ax.images[0].get_array())
    assert shown.shape == (40, 20, 3)
    assert shown[0, -1].tolist() == [255, 0, 0]
    assert list(ax.images[0].get_extent()) == ([0, 20, 40, 0] if in_pixels else [0, 1, 1, 0])
    assert ax.get_aspect() == (1 if in_pixels else 2)


def test_boxes_beyond_a_picture_stay_in_view(tmp_path):
    Image.new("RGB", (5, 5)).save(tmp_path / "small.png")
    ax = plots.image_boxes(evaluate(COINCIDENT), "1", picture=tmp_path / "small.png")
    assert ax.get_xlim()[1] >= 10
    assert list(ax.images[0].get_extent()) == [0, 5, 5, 0]


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        ("7", {}, "no image '7'"),
        ("1", {"iou": 0.3}, "no matches at IoU 0.3"),
        ("1", {"picture": __file__}, "cannot be read as a picture"),
        ("1", {"min_score": float("nan")}, "min_score=nan is no number"),
    ],
)
def test_boxes_that_cannot_be_drawn_are_refused_with_the_cause(image, options, message):
    with pytest.raises(InputError, match=message):
        plots.image_boxes(evaluate(COINCIDENT), image, **options)


@pytest.mark.clause("explain.best-truth")
@pytest.mark.parametrize(("tie", "best"), [("first", "T1"), ("last", "T2")])
def test_a_false_positive_is_shown_with_the_truth_that_the_protocol_prefers(tie, best):
    dataset = scene(([BOX, BOX], [[0, 0, 10, 4, 0, 0.9]]))
    ax = plots.image_boxes(evaluate(dataset, Protocol(iou_tie=tie)), 1)
    assert legend(ax)[2] == f"D1, score 0.9: false positive, IoU 0.4 with {best}"
