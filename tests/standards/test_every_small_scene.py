"""The standards, the reference, the kernel and pycocotools agree on every small scene.

These are the bounds of `refmap check`. tests/long/test_exhaustive.py has wider ones.
"""

from dataclasses import replace

import pytest

from refmap import reference
from refmap.oracle.scenes.exhaustive import boxes, families
from refmap.protocols import COCO, VOC2012
from refmap.standards import voc
from tests.standards import levels, small_edits
from tests.standards.small_scenes import (
    AREAS_AND_MATCHES,
    HELD,
    OUTER_AREAS,
    assert_agree,
    flat_pairs,
    for_the_steps,
    is_same,
    near_thresholds,
)

each_standard = pytest.mark.parametrize("name", ["voc2012", "coco"])


def each_family():
    for name, protocol in HELD.items():
        marks = [] if name == "voc2012" else [pytest.mark.slow]
        for family in families(protocol):
            yield pytest.param(family, protocol, marks=marks, id=f"{name}: {family.bounds}")


@pytest.mark.parametrize(("family", "protocol"), list(each_family()))
def test_all_levels_agree_on_every_small_scene(family, protocol):
    assert_agree(family, protocol)


@pytest.mark.slow
def test_all_levels_agree_where_areas_meet_matching():
    assert_agree(boxes.matchings(2, 2, 1, **AREAS_AND_MATCHES), COCO)


@pytest.mark.parametrize("name", ["voc-0.75-without-the-1", "coco"])
def test_all_levels_agree_where_the_last_bits_decide(name):
    assert_agree(near_thresholds(HELD[name]), HELD[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["voc2012", "voc-0.75-without-the-1", "coco"])
def test_all_levels_agree_on_boxes_without_area(name):
    assert_agree(flat_pairs(), HELD[name])


def test_the_standard_follows_pycocotools_at_the_outer_ends_of_the_areas():
    standard = {"standard": levels.classes_by_standard}
    assert_agree(OUTER_AREAS, COCO, standard, judge=levels.classes_by_pycocotools)


@each_standard
def test_the_steps_of_a_standard_with_their_defaults_give_the_references_answer(name):
    protocol = HELD[name]
    for truth, results in for_the_steps():
        pair = (voc.to_xyxy(record["bbox"]) for record in (results[0], truth["annotations"][0]))
        iou = reference.iou(*pair, pixel_inclusive=protocol.pixel_inclusive)
        expected = levels.by_reference(truth, results, protocol) | {"IoU": iou}
        assert is_same(levels.by_steps(truth, results, protocol), expected)


@each_standard
def test_a_standard_reads_each_edit_as_the_reference_does(name):
    for documents in small_edits.readable():
        given = levels.by_standard(*documents, HELD[name])
        assert is_same(given, levels.by_reference(*documents, HELD[name])), documents


@each_standard
def test_a_standard_refuses_each_edit_that_has_no_meaning(name):
    for documents, message in small_edits.refused(name.removesuffix("2012")):
        with pytest.raises(ValueError, match=message):
            levels.by_standard(*documents, HELD[name])


def test_voc_takes_only_a_threshold_that_is_an_iou():
    documents = small_edits.edited("result", "score", 1)
    for threshold in small_edits.THRESHOLDS_READ:
        protocol = replace(VOC2012, thresholds=(threshold,))
        assert levels.by_standard(*documents, protocol) == {"AP": 1}
    for threshold in small_edits.THRESHOLDS_REFUSED:
        with pytest.raises(ValueError, match="above 0 and at most 1"):
            voc.evaluate(*documents, threshold=threshold)
