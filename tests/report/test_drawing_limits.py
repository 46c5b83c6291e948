"""What keeps a plot legible, and a page small, on a large run. Counts are those of the scenes."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import refmap
from refmap.analysis.explain.confusion import NOTHING, OTHERS, Confusions, pooled_grid
from refmap.conventions import Protocol
from refmap.lookup import resolve
from refmap.report import plots
from refmap.report.page import analyses, changes, classes
from refmap.report.page.drawings import Layer, Thumbnails
from refmap.report.plots import canvas, repair
from tests.scenes import scene
from tests.shapes import documents

BOX = [0, 0, 10, 10]
BOXES_APART = [[30 * x, 30 * y, 30 * x + 20, 30 * y + 20] for x in range(8) for y in range(8)]


def drawn(dataset, protocol=None):
    thumbnails = Thumbnails(protocol or Protocol(), pictures=False, longest=360, most=25)
    layer = Layer("object", dataset.truths, np.arange(len(dataset.truths)))
    return thumbnails.draw(dataset, "1", [[layer]], close_up=True)[0]


def class_images(dataset):
    found = analyses.analyse(dataset, resolve("coco", dataset), resamples=0)
    thumbnails = Thumbnails(found.result.protocol, pictures=False, longest=360, most=25)
    return [row.images[0].drawn for row in classes.class_rows(found, thumbnails)]


def test_many_detections_get_fewer_resamples(monkeypatch):
    monkeypatch.setattr(analyses, "MANY_DETECTIONS", 1)
    assert analyses.usual_resamples(scene(([], [[*BOX, 0, 0.5]] * 2))) == 200


def test_only_the_worst_classes_have_their_images_drawn(monkeypatch):
    monkeypatch.setattr(classes, "CLASSES_DRAWN", 1)
    first, second = class_images(scene(([BOX, [*BOX, 1]], [])))
    assert (first is None, second is None) == (False, True)


def test_a_loose_fit_is_drawn_close_up():
    dataset = scene(([BOX], [[0, 0, 10, 6, 0, 0.9]]))
    (thumbnail,) = class_images(replace(dataset, image_sizes=np.array([[1000.0, 500]])))
    assert thumbnail.width == thumbnail.height  # as the object, and not as the image


def test_a_thumbnail_is_no_sliver_and_counts_the_shapes_that_it_leaves_out():
    assert drawn(scene(([[0, 0, 1000, 1]], []))).height > 360 / 5
    crowded = drawn(scene((BOXES_APART, [])))
    assert (crowded.paths["object"].count("z"), crowded.left_out) == (25, 64 - 25)


def test_a_thumbnail_traces_a_large_mask_coarsely():
    triangle = {"segmentation": [[0, 0, 390, 0, 0, 390]]}
    dataset = refmap.from_coco(*documents([triangle], [triangle], 400, 400))
    # Pixel by pixel, its long side alone would take 780 steps of four characters.
    assert len(drawn(dataset, Protocol(shape="mask")).paths["object"]) < 780


def test_a_comparison_draws_the_twelve_images_that_changed_most():
    a, b = (scene(*[([BOX], found)] * 13) for found in ([], [[*BOX, 0, 0.9]]))
    found = refmap.diff(a, b, "voc2012", resamples=19)
    thumbnails = Thumbnails(found.protocol, pictures=False, longest=360, most=25)
    assert (len(found.images), len(list(changes.side_by_side(found, thumbnails)))) == (13, 12)


def test_confused_classes_get_a_row_before_those_that_are_only_missed():
    cells = Counter({(0, 1): 1, (NOTHING, 2): 50, (NOTHING, 3): 50})
    assert pooled_grid(Confusions(tuple("abcd"), cells), 2).labels == [0, 1, OTHERS, NOTHING]
    # One class is not pooled by itself.
    assert pooled_grid(Confusions(tuple("abcd"), cells), 3).labels == [0, 1, 2, 3, NOTHING]


@pytest.mark.parametrize(("count", "marker"), [(40, "o"), (41, "")])
def test_a_long_raw_curve_has_no_dots(count, marker):
    result = refmap.evaluate(scene(([BOX], [[*BOX, 0, 0.5]] * count)), "voc2012")
    assert plots.precision_recall(result).lines[1].get_marker() == marker


def test_a_crowded_image_is_drawn_wide_with_tags_only_on_some_detections():
    found = [[*box, 0, 0.9] for box in BOXES_APART]
    ax = plots.image_boxes(refmap.evaluate(scene((BOXES_APART, found)), "voc2012"), "1")
    assert [tag.get_text() for tag in ax.texts] == ["TP 0.9"] * 40
    assert ax.figure.get_figwidth() > canvas.WIDTH


def test_a_box_too_small_to_see_gets_a_marker_and_few_boxes_get_a_narrow_figure():
    ax = plots.image_boxes(refmap.evaluate(scene(([[0, 0, 999, 999], [5, 5, 6, 6]], []))), "1")
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[5, 5]]]
    assert ax.figure.get_figwidth() == canvas.WIDTH


def test_an_objects_tag_is_above_its_box_a_detections_below_and_a_further_one_beside_it():
    box = [0, 0, 10, 50]
    dataset = scene(([box, [90, 0, 100, 80]], [[*box, 0, 0.9], [*box, 0, 0.8]]))
    ax = plots.image_boxes(refmap.evaluate(dataset, "voc2012"), "1")
    y = {tag.get_text().split()[0]: tag.xy[1] for tag in ax.texts}
    assert y["T1"] < 0 < y["D2"] < 50 < y["D1"]
    alone = plots.image_boxes(refmap.evaluate(scene(([], [[*box, 0, 0.9]]))), "1")
    assert alone.texts[0].xy[1] > 50


def test_a_repair_is_shown_on_an_image_with_a_few_objects_that_are_all_found():
    images = [(BOXES_APART[:n], [[*box, 0, 0.9] for box in BOXES_APART[:n]]) for n in (1, 4, 9)]
    assert repair._clearest(scene(*images), Protocol()) == "2"
    for image, tags in zip(images, (2, 8, 0), strict=True):  # a crowded one has no room for tags
        repair._draw(ax := canvas.blank(), scene(image), Protocol())
        assert len(ax.texts) == tags
