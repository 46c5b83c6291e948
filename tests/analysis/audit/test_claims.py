"""Reading printed numbers. Every expected value follows from the digits."""

import pytest

from refmap.analysis.audit.claims import (
    DOUBLE_NOISE,
    SINGLE_NOISE,
    chance,
    metric_name,
    read_claims,
)
from refmap.analysis.audit.summary import read_summary
from refmap.exceptions import InputError


def claim(text):
    return read_claims([text])[0]


@pytest.mark.parametrize("text", ["72.2", "72.2%", " 72.2 % ", "0.722", ".722", "7.22e-1"])
def test_the_digits_set_the_tolerance_on_either_scale(text):
    fits = [claim(text).fit(v) for v in (0.72149, 0.7215, 0.7225, 0.72251, 0.72299, 0.723, None)]
    assert fits == [None, "rounded", "rounded", "truncated", "truncated", None, None]


def test_a_trailing_zero_is_a_digit():
    assert (claim("72.2").fit(0.7224), claim("72.20").fit(0.7224)) == ("rounded", None)


def test_a_small_number_is_a_percentage_only_with_a_sign_or_beside_one():
    assert [claim(text).value for text in ("0.5", "0.5%", "1", "1.5")] == [0.5, 0.005, 1, 0.015]
    assert [one.value for one in read_claims(["AP=12.5", "APs=0.5"])] == [0.125, 0.005]


def test_digits_below_the_noise_of_the_arithmetic_are_not_held_against_a_value():
    assert claim("0.30000000000000004").fit(0.3) == "rounded"
    assert claim("0." + "3" * 400).unit == 1e-20
    single = claim("0.30000001192092896")
    assert (single.fit(0.3), single.fit(0.3, SINGLE_NOISE)) == (None, "rounded")


def test_minus_one_claims_that_a_metric_is_undefined():
    assert (claim("APs=-1.000").fit(None), claim("APs=-1.000").fit(0.0)) == ("rounded", None)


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
    assert {metric_name(spelling) for spelling in spellings} == {name}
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
        (["AP=50.5 AP50=69.7"], "one to each --claim"),
        (["AP=50.5%, AP50=69.7%"], "one to each --claim"),
        (["37.4", "56.8", "40.1"], "name each"),
    ],
)
def test_what_would_be_misread_as_a_claim_is_refused(texts, message):
    with pytest.raises(InputError, match=message):
        read_claims(texts)


def chance_of(text, values, noise=DOUBLE_NOISE):
    return chance(claim(text), [(value, noise) for value in values])


def test_chance_is_the_share_of_nearby_numbers_that_would_fit():
    # 48.0 to 52.0 are 41 numbers. 50.01 prints as 50.0; 51.07 as 51.0 or 51.1; 90 is far away.
    assert chance_of("50.0", [0.5001, 0.5002, 0.5107, 0.9, None]) == 3 / 41
    assert chance_of("0", [0.2, 0.7]) == 1


def test_chance_is_not_diluted_by_the_empty_space_around_a_cluster():
    assert chance_of("50.00", [0.5 + step / 10_000 for step in range(-20, 21)]) == 1


def test_chance_counts_every_number_that_the_noise_of_singles_lets_in():
    # 0.4998 to 0.5002 are 40,001 numbers, and 40 of them lie within 2e-7 of the value.
    assert chance_of("0.50000000", [0.500000005], SINGLE_NOISE) == 40 / 40_001


def line(kind, value, iou="0.50:0.95", area="all", cap=100):
    return f" Average ({kind}) @[ IoU={iou:<9} | area={area:>6} | maxDets={cap:>3} ] = {value}\r\n"


def test_a_summary_is_read_with_whatever_a_logger_puts_around_it():
    lines = [line("AP", "0.5", "0.50"), line("AP", "-1.000", area="small")]
    text = "12:00 INFO".join([*lines, line("AR", "0.25", cap=1), line("AR", "0.75")])
    assert read_summary(text) == (
        ["AP50=0.5", "APs=-1.000", "AR1=0.25", "AR100=0.75"],
        (1, 100),
        (),
    )


def test_of_several_summaries_the_last_of_boxes_is_taken_with_a_notice():
    parts = [("bbox", "0.1"), ("bbox", "0.2"), ("segm", "0.3")]
    text = "".join(f"Evaluate annotation type *{kind}*\n{line('AP', v)}" for kind, v in parts)
    claims, _, notices = read_summary(text)
    assert (claims, [notice.code for notice in notices]) == (["AP=0.2"], ["several-summaries"])


def test_the_first_lines_of_a_summary_keep_their_cap():
    text = line("AP", "0.1") + line("AP", "0.2", "0.50") + line("AR", "0.3", cap=1)
    assert read_summary(text) == (["AP=0.1", "AP50=0.2", "AR1=0.3"], (1, 100), ())


@pytest.mark.parametrize("damaged", [line("AP", "nan", "0.50"), line("AP", "0.2", "0.50")[:30]])
def test_a_line_with_no_number_is_left_out_with_a_notice(damaged):
    claims, _, notices = read_summary(line("AP", "0.1") + damaged)
    assert (claims, [notice.code for notice in notices]) == (["AP=0.1"], ["summary-line-left-out"])


def test_a_line_below_the_largest_cap_is_left_out_with_a_notice():
    text = line("AP", "0.1") + line("AP", "0.2", "0.50", cap=300) + line("AR", "0.3", cap=300)
    claims, caps, notices = read_summary(text)
    assert (claims, caps, len(notices)) == (["AP50=0.2", "AR300=0.3"], (300,), 1)


@pytest.mark.parametrize(
    "text", [line("AP", "0.1") * 2, "type=segm\n" + line("AP", "0.1"), line("AR", "0.1", "0.50")]
)
def test_a_summary_that_may_not_be_of_boxes_is_refused(text):
    with pytest.raises(InputError, match="boxes"):
        read_summary(text)
