"""Faults outside the catalogue: none passes, and none is named as a cause that it resembles."""

import itertools
import sys
from dataclasses import replace

import pytest

import refmap
from refmap.protocols import VOC2012
from refmap.report.terminal.findings import print_check
from tests.oracle.planted import causes, faulty, patient_check, planted, quick

RIGHT = planted("voc2012")


def only_unexplained(report):
    (finding,) = report.findings
    assert (report.verdict, finding.kind, report.implements) == ("diverges", "unexplained", ())
    return finding


@pytest.mark.slow
@pytest.mark.parametrize(("table", "key"), [("images", "image_id"), ("categories", "category_id")])
def test_a_fault_that_begins_after_a_batch_is_found_and_shrunk_to_one_more(table, key):
    def first_batch(truth, detections):
        batch = [each["id"] for each in truth[table][:16]]
        return RIGHT(truth, [found for found in detections if found[key] in batch])

    finding = only_unexplained(quick(first_batch))
    noun = "images" if table == "images" else "classes"
    assert len(finding.truth[table]) == 17
    assert f"agrees up to 16 {noun} and differs from 17" in finding.trigger


@pytest.mark.slow
def test_a_limit_on_the_truths_is_found():
    def first_truths(truth, detections):
        return RIGHT({**truth, "annotations": truth["annotations"][:64]}, detections)

    trigger = only_unexplained(quick(first_truths)).trigger
    assert "agrees up to 64 truths in all and differs from 65" in trigger


@pytest.mark.parametrize(
    "constant",
    [
        lambda *scene: {"AP": 0},
        lambda *scene: {"AP": 1},
        lambda *scene: {"AP": None if RIGHT(*scene)["AP"] is None else 0},
    ],
)
def test_no_cause_is_fitted_to_a_constant(constant):
    assert "same value on every scene" in only_unexplained(quick(constant)).explanation


def test_a_class_shift_is_not_taken_for_a_constant():
    report = patient_check(planted("voc2012", "class-off-by-one (+1)"), "voc2012", scenes=3)
    assert "class-off-by-one (+1)" in report.findings[0].causes


def test_no_cause_is_fitted_to_an_evaluator_whose_state_soon_stops_changing():
    calls = itertools.count()
    report = quick(lambda *scene: RIGHT(*scene) if next(calls) < 5 else {"AP": 0})
    assert "keeps state" in only_unexplained(report).explanation


@pytest.mark.slow
def test_values_cut_to_a_few_decimals_are_one_finding_with_the_tolerance_that_admits_them():
    def rounded(*scene):
        return {name: value and round(value, 4) for name, value in RIGHT(*scene).items()}

    assert "--tolerance 1e-4" in only_unexplained(quick(rounded)).explanation
    assert quick(rounded, tolerance=1e-4).verdict == "agrees"


def test_a_threshold_is_fitted_and_not_taken_for_a_cause_that_it_resembles():
    """A slightly higher threshold rejects many of the pairs that a missing +1 does."""
    assert causes(quick(faulty(replace(VOC2012, thresholds=(0.52,))))) == ["thresholds=0.52"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("is_kept", "setting"), [(lambda s: s >= 0.3, "below 0.3"), (lambda s: s > 0, "at or below 0")]
)
def test_the_number_of_a_cut_off_is_fitted(is_kept, setting):
    def cuts(truth, found):
        return RIGHT(truth, [each for each in found if is_kept(each["score"])])

    assert causes(quick(cuts)) == [f"score-cut-off ({setting})"]


@pytest.mark.parametrize("kept", [(), ("AP50",)])
@pytest.mark.slow
def test_a_metric_that_is_left_out_of_some_answers_is_a_finding(kept):
    def forgetful(truth, found):
        given = RIGHT(truth, found)
        return {name: given[name] for name in kept} if len(found) > 5 else given

    finding = only_unexplained(patient_check(forgetful, "voc2012", scenes=3))
    assert (finding.metric, finding.actual, len(finding.detections)) == ("AP", None, 6)


def test_the_verdict_says_when_only_a_stale_entry_fails(tmp_path, capsys):
    accept = tmp_path / "deviations.json"
    accept.write_text('{"format": "refmap-deviations", "format_version": 1, "causes": {"a": "b"}}')
    print_check(quick(RIGHT, accept=accept))
    assert capsys.readouterr().out.endswith("diverges, with no finding; 1 accepted cause stale\n")


def test_a_command_that_ends_of_its_own_accord_is_told_to_stay():
    with pytest.raises(refmap.InputError, match="keep answering until standard input ends"):
        quick(None, command=[sys.executable, "-S", "-c", ""])
