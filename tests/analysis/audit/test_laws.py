"""The laws, on the examples of their clauses; and no real evaluation may break one."""

import pytest

from refmap.analysis.audit.laws.check import check_log
from refmap.kernel.evaluate import evaluate
from refmap.protocols import COCO
from tests.cluttered import cluttered
from tests.scenes import scene

TWO_SMALL = scene(([[0, 0, 10, 10], [20, 0, 30, 10]], []))
TWO_CLASSES = scene(([[0, 0, 10, 10, 0], [20, 0, 30, 10, 1]], []))


def broken(claims, truth=None):
    ((_, laws),) = check_log(
        claims.split() if "@[" not in claims else claims, None, truth
    ).evaluations
    assert laws
    return {(law.clause, law.verdict) for law in laws if law.verdict != "consistent"}


@pytest.mark.clause("laws.range")
def test_no_metric_is_above_one():
    line = "(AP) @[ IoU=0.50 | area= all | maxDets=100 ] = 1.200"
    assert broken(line) == {("laws.range", "impossible")}


@pytest.mark.clause("laws.class-mean")
def test_the_overall_value_is_the_mean_of_the_rows_if_they_are_all_there():
    assert broken("0=0.40 1=0.60 mAP=0.50", TWO_CLASSES) == set()
    assert broken("0=0.40 1=0.60 mAP=0.55", TWO_CLASSES) == {("laws.class-mean", "impossible")}
    assert broken("cat=0.40 dog=0.60 mAP=0.55") == {("laws.class-mean", "unusual")}


@pytest.mark.clause("laws.thresholds")
def test_an_ap_that_rises_with_the_threshold_is_only_unusual():
    assert broken("AP50=0.500 AP75=0.600") == {("laws.thresholds", "unusual")}
    assert broken("AP=0.450 AP50=0.600 AP75=0.200") == {("laws.thresholds", "unusual")}
    assert broken("AP=0.400 AP50=0.600 AP75=0.200") == set()


@pytest.mark.clause("laws.thresholds")
@pytest.mark.parametrize("shape", ["Mask", "Pose"])
def test_in_a_yolo_table_ap_above_ap50_is_impossible_in_any_column(shape):
    header = f"Class Images Instances Box(P R mAP50 mAP50-95) {shape}(P R mAP50 mAP50-95)\n"

    def verdict(box_ap, other_ap):
        row = f"all 4 24 0.5 0.5 0.5 {box_ap} 0.4 0.4 0.4 {other_ap}\n"
        return check_log(header + row, None, None).verdict

    assert verdict(0.3, 0.3) == "consistent"
    assert verdict(0.6, 0.3) == verdict(0.3, 0.6) == "impossible"


def test_numbers_that_no_law_relates_are_untested_and_not_consistent():
    assert check_log(["mAP@0.5=0.908", "cat=0.898"], None, None).verdict == "untested"
    one_row_can_be_tested = "model,AP50,AP\na,0.5,0.3\nb,0.6,\n"
    assert check_log(one_row_can_be_tested, None, None).verdict == "consistent"


@pytest.mark.clause("laws.recall")
def test_ap_exceeds_recall_by_at_most_one_point_of_101():
    assert broken("AP=0.505 AR100=0.500") == set()
    assert broken("AP=0.510 AR100=0.500") == {("laws.recall", "impossible")}
    assert broken("cat/AP50=0.500 cat/P=0.900 cat/R=0.900") == {("laws.recall", "unusual")}


@pytest.mark.clause("laws.recall-grid")
def test_recall_counts_whole_objects():
    assert broken("AR100=0.350", TWO_SMALL) == set()
    assert broken("AR100=0.333", TWO_SMALL) == {("laws.recall-grid", "impossible")}


@pytest.mark.clause("laws.caps")
def test_recall_rises_with_the_cap_and_a_cap_finds_only_so_many():
    assert broken("AR1=0.400 AR10=0.300") == {("laws.caps", "impossible")}
    assert broken("AR1=0.500", TWO_SMALL) == set()
    assert broken("AR1=0.550", TWO_SMALL) == {("laws.caps", "impossible")}


@pytest.mark.clause("laws.undefined")
def test_a_size_is_undefined_exactly_where_it_has_no_object():
    assert broken("APs=0.5 APl=-1", TWO_SMALL) == set()
    for claims, truth in ("APs=-1 ARs=0.3", None), ("APs=-1", TWO_SMALL), ("APl=0.5", TWO_SMALL):
        assert broken(claims, truth) == {("laws.undefined", "impossible")}


@pytest.mark.clause("laws.counts")
def test_counts_agree_with_each_other_and_with_the_truth():
    assert broken("TP=3 FP=1 P=0.75") == broken("objects=2 images=1", TWO_SMALL) == set()
    assert (
        broken("TP=3 FP=1 P=0.50")
        == broken("objects=3", TWO_SMALL)
        == {("laws.counts", "impossible")}
    )
    assert broken("images=2", TWO_SMALL) == {("laws.counts", "unusual")}


@pytest.mark.parametrize("seed", range(25))
def test_a_real_evaluation_is_never_impossible(seed):
    dataset = cluttered(seed, images=3 + seed % 4)
    result = evaluate(dataset, COCO)
    values = result.metrics | {f"{name}/AP": row["AP"] for name, row in result.per_class.items()}
    claims = [f"{name}={-1 if value is None else f'{value:.4f}'}" for name, value in values.items()]
    assert check_log(claims, None, dataset).verdict != "impossible"


@pytest.mark.clause("laws.undefined")
def test_a_class_whose_objects_are_all_difficult_may_have_a_value_or_none():
    truth = scene(([[0, 0, 10, 10, 0], [20, 0, 30, 10, 1, 1]], []))
    assert broken("0=0.40 1=-1", truth) == broken("0=0.40 1=0.60", truth) == set()
    assert broken("0=-1 1=0.60", truth) == {("laws.undefined", "impossible")}


@pytest.mark.clause("laws.caps")
def test_recall_may_leave_out_difficult_objects():
    truth = scene(([[0, 0, 10, 10, 0], [20, 0, 30, 10, 0, 1]], []))
    assert broken("AR1=1.000", truth) == set()
