"""A true claim added, a digit added or another spelling never turns a match into a miss."""

from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from refmap.analysis.audit.audit import audit
from refmap.analysis.audit.causes import Explanation, of_change, of_mistakes
from refmap.analysis.variants.measure import Evaluator
from refmap.analysis.variants.mistakes import cut_off, mistake
from refmap.lookup import get_protocol
from refmap.yolo_facts import YoloFacts
from tests.analysis.audit.generated_runs import TOOLS, Printer, detector_output

SPELLINGS = {
    "AP50": ["AP50", "mAP50", "mAP@0.5", "mAP@.5", "map_50", "metrics/mAP50(B)"],
    "AP75": ["AP75", "mAP75", "mAP@0.75", "map_75"],
    "AP": ["AP", "mAP50-95", "mAP@0.5:0.95", "mAP@[.5:.95]", "metrics/mAP50-95(B)"],
    "P": ["P", "precision", "metrics/precision(B)"],
    "R": ["R", "Recall", "metrics/recall(B)"],
}
CAUSES = [
    of_mistakes("choice", cut_off(0.25)),
    of_mistakes("choice", cut_off(0.5)),
    of_change("convention", "class_agnostic", True),
    of_mistakes("mistake", mistake("unsorted-detections", "ranking")),
]


@cache
def evaluator_of(seed):
    return Evaluator(detector_output(seed), jobs=1)


@cache
def before_and_after_saving(seed):
    """A YOLO run as its validator saw it, and its files, whose scores have 5 decimals."""
    saved = replace(detector_output(seed), yolo=YoloFacts(has_yolo_labels=True))
    found = replace(saved.detections, score=saved.detections.score.round(5))
    lost = np.random.default_rng(seed).uniform(-4e-6, 4e-6, len(found))
    scored = replace(saved, detections=replace(found, score=found.score + lost))
    return Evaluator(scored, jobs=1), Evaluator(replace(saved, detections=found), jobs=1)


def typed(draw, printer, digits_of):
    """Type each claim with its digits, under any of its names, as a fraction or in percent."""
    in_percent, claims = draw(st.booleans()), []
    for (name, metric), digits in digits_of.items():
        value = printer.values(metric)[name]
        text = f"{100 * value:.{digits - 2}f}%" if in_percent else f"{value:.{digits}f}"
        spelling = f"{name}/{metric}" if name else draw(st.sampled_from(SPELLINGS[metric]))
        claims.append(f"{spelling}={text}")
    return claims


def assert_more_evidence_keeps_the_match(draw, printer, files, fewest_digits):
    metrics = list(SPELLINGS) if printer.explanation.base.yolo_release else ["AP50", "AP75"]
    rows = [name for name in printer.values("AP50") if name in files.dataset.classes]
    facts = st.sampled_from([*((None, m) for m in metrics), *((name, "AP50") for name in rows)])
    digits = st.integers(fewest_digits, 16)
    fewer = draw(st.dictionaries(facts, digits, min_size=1, max_size=3))
    more = draw(st.dictionaries(facts, digits, max_size=3))
    more |= {fact: draw(st.integers(least, 16)) for fact, least in fewer.items()}

    # No value depends on the claims, so the audits share one evaluator.
    with patch("refmap.analysis.audit.audit.Evaluator", lambda *_: files):
        first = audit(files.dataset, typed(draw, printer, fewer))
        if printer.explanation.causes:
            # A protocol that fits a short number by luck may rightly be refuted by more.
            assume(first.matches and first.matches[0].variant.departures)
        assert first.verdict == "match"
        assert audit(files.dataset, typed(draw, printer, more)).verdict == "match"


@settings(max_examples=15)
@given(st.data(), st.sampled_from([1, 2]), st.sampled_from(sorted(set(TOOLS))))
def test_more_evidence_keeps_the_match_of_a_protocol(data, seed, tool):
    printer = Printer(evaluator_of(seed), Explanation(tool, get_protocol(tool)))
    assert_more_evidence_keeps_the_match(data.draw, printer, printer.evaluator, fewest_digits=2)


@pytest.mark.slow
@settings(max_examples=15)
@given(st.data(), st.sampled_from([1, 2]), st.sampled_from(["yolov5", "ultralytics-8.4.176"]))
def test_more_evidence_keeps_the_match_of_a_run_whose_files_are_rounded(data, seed, tool):
    scored, saved = before_and_after_saving(seed)
    printer = Printer(scored, Explanation(tool, get_protocol(tool)))
    assert_more_evidence_keeps_the_match(data.draw, printer, saved, fewest_digits=2)


@pytest.mark.slow
@settings(max_examples=8)
@given(st.data(), st.sampled_from(["coco", "voc2012", "yolov5"]), st.sampled_from(CAUSES))
def test_more_evidence_keeps_the_match_of_a_cause(data, tool, cause):
    printer = Printer(evaluator_of(1), Explanation(tool, get_protocol(tool)).plus(cause))
    assert_more_evidence_keeps_the_match(data.draw, printer, printer.evaluator, fewest_digits=4)
