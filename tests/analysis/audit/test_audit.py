"""The search. Small scenes are worked out on paper; published numbers are their authors'."""

from dataclasses import replace

import pytest

from refmap.analysis.audit import causes
from refmap.analysis.audit.audit import audit
from refmap.exceptions import InputError
from refmap.protocols import VOC2012
from tests.scenes import scene

BOX, OTHER = [0, 0, 10, 10], [20, 0, 30, 10]
# One of two truths is found: all-point AP is 1/2, 11-point 6/11, and 101-point 51/101.
HALF_FOUND = scene(([BOX, OTHER], [[*BOX, 0, 0.9]]))


def labels(explanations):
    return [one.description for one in explanations]


def test_protocols_are_matches_and_equal_values_share_a_group():
    found = audit(HALF_FOUND, "54.55")
    assert labels(found.matches[:3]) == ["voc2007", "detectron2-voc2007", "mmdet-voc2007"]
    assert not any(one.mistakes or one.changes for one in found.matches)
    assert {(one.group, round(one.value, 12)) for one in found.matches} == {(1, round(6 / 11, 12))}
    assert found.standard_values == pytest.approx({"AP": 51 / 101, "AP50": 51 / 101})
    assert (found.verdict, found.strength, found.nearest) == ("match", "weak", ())


def test_the_summary_gives_the_standards_value_and_the_choices_in_the_gap():
    found = audit(HALF_FOUND, "54.55")
    assert [(part.choice, part.delta) for part in found.gap] == [
        ("integration", pytest.approx(6 / 11 - 51 / 101))
    ]
    assert "the standard, coco, gives 50.50" in found.summary
    assert "11-point interpolation (+4.05)" in found.summary


def test_where_nothing_fits_the_nearest_values_are_given():
    found = audit(HALF_FOUND, "AP50=0.546123")
    assert (found.verdict, found.matches, found.candidates) == ("not reproduced", (), ())
    assert found.nearest[0].value == pytest.approx(6 / 11)


def test_a_cause_needs_more_than_a_short_number():
    # Of three objects, one is found exactly and one at IoU 0.42. All-point AP at IoU 0.4 is 2/3.
    dataset = scene(
        (
            [[0, 0, 100, 100], [200, 0, 300, 100], [400, 0, 500, 100]],
            [[0, 0, 100, 100, 0, 0.9], [200, 0, 300, 42, 0, 0.8]],
        )
    )
    short, long = (audit(dataset, claim) for claim in ("mAP=0.667", "mAP=0.666667"))
    assert (short.verdict, short.matches, short.reproduced) == ("inconclusive", (), False)
    assert "voc2012 with thresholds=0.4" in labels(short.candidates)
    assert short.deciding.name in short.summary
    assert len(set(short.deciding.values.values())) > 1
    assert long.matches[0].description == "voc2012 with thresholds=0.4"
    # The +1 makes the overlap 43/101.
    assert long.matches[0].fitted["thresholds"][1] == pytest.approx(43 / 101, abs=1e-3)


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
    monkeypatch.setattr(causes, "MOST_PAIRS", 0)
    found = audit(replace(HALF_FOUND, in_pixels=False), "AP50=0.123")
    assert "image_sizes" in found.not_searched["voc2012"]
    assert "too slow" in found.not_searched["pools-images"]


def test_the_standard_may_list_a_mistake():
    own = replace(VOC2012, mistakes=("score-cut-off (below 0.95)",))
    assert audit(HALF_FOUND, "AP50=0.5000", protocol=own).standard_values == {"AP50": 0}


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
