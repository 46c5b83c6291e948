"""Reading printed numbers. Every expected value follows from the digits."""

import pytest

from refmap.analysis.audit.fit import FLOAT32_NOISE, fit
from refmap.exceptions import InputError
from refmap.formats.logs.claims import printed
from refmap.formats.logs.typed import read_name, read_typed


def read_claims(texts):
    return read_typed(texts, classes=())[0].claims


def claim(text):
    return read_claims([text])[0]


@pytest.mark.parametrize("text", ["72.2", "72.2%", " 72.2 % ", "0.722", ".722", "7.22e-1"])
def test_the_digits_set_the_tolerance_on_either_scale(text):
    fits = [fit(claim(text), v) for v in (0.72149, 0.7215, 0.7225, 0.72251, 0.72299, 0.723, None)]
    assert fits == [None, "rounded", "rounded", "truncated", "truncated", None, None]


def test_a_trailing_zero_is_a_digit():
    assert (fit(claim("72.2"), 0.7224), fit(claim("72.20"), 0.7224)) == ("rounded", None)


def test_a_small_number_is_a_percentage_only_with_a_sign_or_beside_one():
    assert [claim(text).value for text in ("0.5", "0.5%", "1", "1.5")] == [0.5, 0.005, 1, 0.015]
    assert [one.value for one in read_claims(["AP=12.5", "APs=0.5"])] == [0.125, 0.005]


def test_digits_below_the_noise_of_the_arithmetic_are_not_held_against_a_value():
    assert fit(claim("0.30000000000000004"), 0.3) == "rounded"
    assert claim("0." + "3" * 400).unit == 1e-20
    single = claim("0.30000001192092896")
    assert (fit(single, 0.3), fit(single, 0.3, FLOAT32_NOISE)) == (None, "rounded")


def test_minus_one_claims_that_a_metric_is_undefined():
    assert (fit(claim("APs=-1.000"), None), fit(claim("APs=-1.000"), 0.0)) == ("rounded", None)


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        (None, ["mAP", "map", "coco/bbox_mAP"]),
        ("AP", ["ap", "mAP50-95", "mAP@[.5:.95]", "AP@0.50:0.95", "AP@[0.5:0.05:0.95]"]),
        ("AP50", ["ap50", "mAP@50", "mAP@0.5", "AP@.50", "map_50", "AP@IoU=0.5"]),
        ("AP50", ["metrics/mAP50(B)", "bbox_mAP_50", "AP @ IoU=0.50"]),
        ("AP75", ["mAP75", "AP@0.75"]),
        ("APs", ["APS", "AP_s", "map_small"]),
        ("AR100", ["AR@100", "mar_100"]),
        ("ARl", ["mar_large"]),
    ],
)
def test_a_metric_is_known_by_its_usual_spellings(name, spellings):
    assert {read_name(spelling, ()).metric for spelling in spellings} == {name}
    for between in (": ", "=", " = ", " "):
        assert {claim(f"{spelling}{between}0.5").metric for spelling in spellings} == {name}


@pytest.mark.parametrize(
    "texts", [[], [""], ["72,2"], ["nan"], ["101"], ["-0.2"], ["-1"], ["AP="], ["AP=1", "ap=2"]]
)
def test_what_is_no_claim_is_refused(texts):
    with pytest.raises(InputError, match="claim"):
        read_claims(texts)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["mAP@0.5:0.95"], "no value"),
        (["AP=50.5 AP50=69.7"], "one to each claim"),
        (["AP=50.5%, AP50=69.7%"], "one to each claim"),
        (["37.4", "56.8", "40.1"], "name each"),
    ],
)
def test_what_would_be_misread_as_a_claim_is_refused(texts, message):
    with pytest.raises(InputError, match=message):
        read_claims(texts)


def test_a_tool_rounds_and_never_truncates():
    assert (fit(printed("AP", "0.722"), 0.7224), fit(printed("AP", "0.722"), 0.7226)) == (
        "rounded",
        None,
    )


@pytest.mark.parametrize(
    ("text", "task", "name"),
    [
        ("segm/AP75=54.2", "mask", "AP75"),
        ("coco/segm_mAP_50: 0.5", "mask", "AP50"),
        ("metrics/mAP50-95(M)=0.5", "mask", "AP"),
        ("mask AP 34.6", "mask", "AP"),
        ("DetectionMasks_Precision/mAP=0.3", "mask", "mAP"),
        ("keypoints/AP=65.5", "keypoints", "AP"),
        ("metrics/mAP50(P)=0.5", "keypoints", "AP50"),
        ("keypoints/AR20@50=0.9", "keypoints", "AR20@50"),
        ("bbox/AP-traffic light=50", "box", "traffic light/AP"),
        ("metrics/precision(B)=0.9", "box", "P"),
        ("cat=0.710", None, "cat/mAP"),
        ("7=0.710", None, "7/mAP"),
        ("mask=0.710", None, "mask/mAP"),
        ("cat/AP50=0.710", None, "cat/AP50"),
        ("backpack/AP=0.7", None, "backpack/AP"),
        ("APmask=0.3", "mask", "AP"),
        ("segmAP=0.3", "mask", "AP"),
        ("maskAP50=0.3", "mask", "AP50"),
        ("cat/TP=12", None, "cat/TP"),
        ("instances=686", None, "objects"),
    ],
)
def test_a_name_keeps_its_task_and_its_class(text, task, name):
    classes = ["cat", "backpack", "traffic light", "7", *["mask"] * text.startswith("mask=")]
    (evaluation,) = read_typed([text], classes=classes)
    assert (evaluation.task, evaluation.claims[0].name) == (task, name)


def test_a_count_does_not_make_its_neighbours_percentages():
    assert [one.value for one in read_claims(["TP=266", "P=0.54"])] == [266, 0.54]


def test_a_class_that_is_named_like_a_task_must_be_told_from_it():
    with pytest.raises(InputError, match="class or the task"):
        read_typed(["mask/AP50=0.5"], classes=["mask"])
    assert read_typed(["bbox/mask/AP50=0.5"], classes=["mask"])[0].claims[0].name == "mask/AP50"
