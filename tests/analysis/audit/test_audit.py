"""The search. Small scenes are worked out on paper; published numbers are their authors'."""

from dataclasses import replace

import pytest

from refmap.analysis.audit import search
from refmap.analysis.audit.audit import audit
from refmap.analysis.variants.mistakes import mistake
from refmap.exceptions import InputError
from refmap.protocols import VOC2012
from tests.scenes import scene

BOX, OTHER = [0, 0, 10, 10], [20, 0, 30, 10]
# One of two truths is found: all-point AP is 1/2, 11-point 6/11, and 101-point 51/101.
HALF_FOUND = scene(([BOX, OTHER], [[*BOX, 0, 0.9]]))


def labels(explanations):
    return [one.variant.label for one in explanations]


def test_protocols_come_before_changes_and_equal_values_share_a_group():
    found = audit(HALF_FOUND, "54.55")
    assert labels(found.matches[:3]) == ["voc2007", "detectron2-voc2007", "mmdet-voc2007"]
    assert "coco with integration=11-point" in labels(found.matches[3:])
    assert {(one.group, round(one.value, 12)) for one in found.matches} == {(1, round(6 / 11, 12))}
    assert found.standard_values == pytest.approx({"AP": 51 / 101, "AP50": 51 / 101})
    assert found.nearest == ()
    # A change or mistake that does nothing here explains nothing.
    assert not any(one.mistakes or one.protocol == "voc2007" for one in found.matches[1:])
    assert 0 < found.chance_as_simple <= found.chance < 0.05


def test_where_nothing_fits_the_nearest_values_are_given():
    found = audit(HALF_FOUND, "AP50=0.546123")
    assert (found.matches, found.chance_as_simple) == ((), None)
    assert found.nearest[0].value == pytest.approx(6 / 11)
    assert {one.group for one in found.nearest} == {1, 2, 3}


def test_several_claims_must_all_fit_one_evaluator():
    assert labels(audit(HALF_FOUND, ["AP=50.5", "AR1=50.0", "APl=-1"]).matches)[0] == "coco"
    assert audit(HALF_FOUND, ["AP50=50.5", "AP75=54.5"]).matches == ()


def test_ap75_of_a_protocol_with_one_threshold_is_a_run_at_that_threshold():
    # The second detection has IoU 0.6, or 7/11 with the +1.
    dataset = scene(([BOX, OTHER], [[*BOX, 0, 0.9], [20, 0, 30, 6, 0, 0.8]]))
    assert labels(audit(dataset, "0.5455", metric="AP75").matches)[0] == "voc2007"


def test_what_the_user_sets_is_set_everywhere_and_not_searched():
    found = audit(HALF_FOUND, "0.5455", iou=0.3, conventions={"integration": "11-point"})
    assert {one.variant.protocol.thresholds for one in found.matches} == {(0.3,)}
    assert (found.matches[0].protocol, found.matches[0].metric) == ("coco", "AP")
    assert not any("integration" in one.changes for one in found.matches)


def test_the_standard_may_be_a_protocol_of_ones_own():
    own = replace(VOC2012, ramp=True)
    found = audit(HALF_FOUND, "AP50=0.7500", protocol=own)
    assert found.standard == found.matches[0].protocol == "voc2012 with ramp=true"
    assert found.standard_values == {"AP50": 0.75}


def test_a_summary_sets_its_own_caps():
    text = " Average Recall (AR) @[ IoU=0.50:0.95 | area= all | maxDets=500 ] = 0.500"
    found = audit(HALF_FOUND, text)
    assert (found.conventions, found.matches[0].metric) == ({"caps": (500,)}, "AR500")


def test_what_is_not_searched_is_listed_with_the_reason(monkeypatch):
    monkeypatch.setattr(search, "MOST_BOXES_IN_FRACTIONS", 2)
    monkeypatch.setattr(search, "MOST_POOLED_PAIRS", 0)
    entry = mistake("pools-images")
    found = audit(replace(entry.scene.dataset(), in_pixels=False), "AP50=1.000")
    assert found.matches == ()
    assert "--image-sizes" in found.not_searched["voc2012"]
    assert "pools-images" in found.not_searched
    assert "arithmetic=exact" in audit(HALF_FOUND, "AR1=0.5").not_searched


@pytest.mark.parametrize(
    ("claim", "options", "message"),
    [
        (72.2, {}, "digits are not known"),
        ("AP50=72.2", {"iou": 0.3}, "no protocol has AP50"),
        ("72.2", {"conventions": {"classes": ["emu"]}}, "no class 'emu'"),
        ("72.2", {"conventions": {"matchng": "free"}}, "did you mean matching"),
        ("72.2", {"jobs": 0}, "jobs"),
    ],
)
def test_a_question_with_no_meaning_is_refused(claim, options, message):
    with pytest.raises(InputError, match=message):
        audit(HALF_FOUND, claim, **options)
