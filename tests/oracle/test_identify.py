"""What a check says that an evaluator computes, and what an acceptance may excuse."""

import json
from dataclasses import replace
from random import Random

import pytest

from refmap.oracle.conformance.deviations import Deviations, with_deviations
from refmap.oracle.findings import CheckReport, Finding, Tally
from refmap.oracle.scenes.typical import typical_run
from refmap.protocols import VOC2012
from refmap.report.terminal.findings import print_check
from refmap.standards import voc
from tests.oracle.mixtures import unseen
from tests.oracle.planted import causes, changed_voc, faulty, shortest

SOURCE = """
from dataclasses import replace
from refmap.protocols import VOC2012
from tests.oracle.planted import faulty

habits = replace(VOC2012, envelope=False, integration="linear", threshold_test="above")

def evaluate(truth, detections):
    return faulty(habits, {"score-cut-off": "below 0.3"})(truth, detections)["AP"]
"""


def in_any_order(evaluate):
    """The evaluator behind a sort that is not stable."""

    def shuffled(truth, detections):
        return evaluate(truth, Random(len(detections)).sample(detections, len(detections)))

    return shuffled


def report_with(*names, **fields):
    scene = {"truth": {"images": [], "categories": [], "annotations": []}, "detections": []}
    findings = [
        Finding(kind="convention", cause=n, causes=(n,), explanation="", scenes=1, **scene | fields)
        for n in names
    ]
    return CheckReport(
        evaluator="mine",
        protocol_name="voc2012",
        protocol=VOC2012,
        findings=tuple(findings),
        groups={"main": Tally(compared=1, failed=0, skipped={})},
        metrics=("AP",),
        unknown_metrics=(),
        seed=0,
        tolerance=1e-6,
    )


def accepting(report, *names):
    deviations = Deviations("refmap-deviations", 1, causes=dict.fromkeys(names, "by design"))
    return with_deviations(report, deviations, is_whole=True)


@pytest.mark.slow
def test_identify_opens_with_the_answer_and_saves_a_protocol_that_gives_its_numbers(
    cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "habits.py").write_text(SOURCE)
    exec(SOURCE, mine := {})
    options = "--identify", "--scenes", 1, "--timeout", 120, "--save", "saved"
    done = cli("check", "--function", "habits:evaluate", *options)
    assert " ".join(done.stdout.split()).startswith(
        "This computes VOC 2012 mAP, except that it drops scores below 0.3, integrates the raw"
        " curve by trapezoids, and needs IoU above 0.5."
    )
    for name, document in zip(("truth.json", "found.json"), unseen(0), strict=True):
        (tmp_path / name).write_text(json.dumps(document))
    scored = cli(
        "evaluate", "truth.json", "found.json", "--protocol", "saved/protocol.json", "--json"
    )
    assert json.loads(scored.stdout)["metrics"]["AP"] == pytest.approx(mine["evaluate"](*unseen(0)))

    findings = json.loads((tmp_path / "saved/findings.json").read_text())["findings"]
    effects, run = [finding["effect"] for finding in findings], typical_run(VOC2012).documents
    assert effects == sorted(effects, key=abs, reverse=True)
    without_cut = faulty(mine["habits"])(*run)["AP"]
    assert effects[0] == pytest.approx(mine["evaluate"](*run) - without_cut)


@pytest.mark.slow
def test_any_order_of_ties_is_named_and_hides_no_wrong_integral():
    def shaved(truth, detections):
        ap = voc.evaluate(truth, detections)["AP"]
        return ap * 0.99 if ap and ap < 1 else ap

    assert causes(shortest(in_any_order(changed_voc()))) == ["ties-in-any-order"]
    report = accepting(shortest(in_any_order(shaved)), "ties-in-any-order")
    assert "unexplained-precision" in [f.cause for f in report.findings if f.accepted is None]


def test_an_evaluator_that_overwrites_its_callers_boxes_does_not_agree():
    def converts_in_place(truth, detections):
        ap = voc.evaluate(truth, detections)["AP"]
        for found in detections:
            found["bbox"][2] += found["bbox"][0]
        return ap

    (finding,) = shortest(converts_in_place).findings
    assert (finding.cause, len(finding.detections)) == ("overwrites-input", 1)
    assert "the bbox of detection 1" in finding.explanation


def test_an_unexplained_cause_is_too_broad_to_accept(capsys):
    report = accepting(report_with("unexplained-precision"), "unexplained-precision")
    assert (report.verdict, report.findings[0].accepted) == ("diverges", None)
    print_check(report)
    assert "too broad: unexplained-precision" in capsys.readouterr().out


def test_an_accepted_cause_passes_and_a_stale_one_fails():
    assert accepting(report_with("matching=free"), "matching=free").verdict == "agrees"
    report = accepting(report_with(), "matching=free", "annotation-id-zero")
    assert (report.verdict, report.stale) == ("diverges", ("matching=free",))


def test_negligible_findings_are_one_line_if_there_are_others(capsys):
    (tiny,), report = report_with("box_form=sizes", negligible=True).findings, report_with("a=b")
    print_check(replace(report, findings=(*report.findings, tiny)))
    (line,) = (line for line in capsys.readouterr().out.splitlines() if "box_form" in line)
    assert line.startswith("too small or too rare")


def test_a_long_table_shows_the_one_box_that_meets_another_and_a_pose_its_keypoints(capsys):
    place = {"image_id": 1, "category_id": 1}
    truth = {
        "images": [{"id": 1}],
        "categories": [{"id": 1}],
        "annotations": [{"id": 1, "bbox": [777, 0, 9, 9], "keypoints": [780, 4.5, 2], **place}],
    }
    misses = [{"bbox": [0, 0, 9, 9], "score": 0.5, **place}] * 20
    hit = {"bbox": [777, 1, 9, 9], "score": 0.5, **place}
    print_check(report_with("a=b", truth=truth, detections=[*misses, hit, *misses]))
    printed = capsys.readouterr().out
    assert ("777, 1, 9, 9" in printed, "780,4.5,2" in printed) == (True, True)
