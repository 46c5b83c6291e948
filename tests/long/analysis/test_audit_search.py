"""On real files, an audit finds what was planted, and explains nothing that was invented."""

import os
import random

import pytest

from refmap.analysis.audit.audit import audit
from refmap.analysis.variants.measure import Evaluator
from refmap.analysis.variants.mistakes import cut_off, mistake
from refmap.analysis.variants.variant import Variant, run
from refmap.formats.load import load
from refmap.lookup import get_protocol
from tests.formats.logs.test_log_readers import line

INVENTED = int(os.environ.get("REFMAP_INVENTED_SUMMARIES", "60"))
LINES = [
    *(("AP", iou, "all", 100) for iou in ("0.50:0.95", "0.50", "0.75")),
    *(("AP", "0.50:0.95", area, 100) for area in ("small", "medium", "large")),
    *(("AR", "0.50:0.95", "all", cap) for cap in (1, 10, 100)),
    *(("AR", "0.50:0.95", area, 100) for area in ("small", "medium", "large")),
]


@pytest.fixture(scope="module")
def coco(data):
    folder = data / "coco-val2014-100"
    results = folder / "instances_val2014_fakebbox100_results.json"
    return load(folder / "instances_val2014_100.json", results)


@pytest.fixture(scope="module")
def cartucho(data):
    return load(data / "cartucho-85/ground-truth", data / "cartucho-85/detection-results")


def summary(values):
    rows = zip(LINES, values, strict=True)
    return "".join(line(kind, f"{value:.3f}", *scope) for (kind, *scope), value in rows)


def class_rows(dataset, variant, metric):
    result = run(dataset, variant, [metric])
    rows = {f"{name}/": row for name, row in result.per_class.items()} | {"": result.metrics}
    return [f"{at}{metric}={r[metric]:.4f}" for at, r in rows.items() if r[metric] is not None]


def planted(name, changes=(), mistakes=()):
    return Variant(name, get_protocol(name), tuple(changes), tuple(mistakes))


@pytest.mark.parametrize(
    "variant",
    [
        planted("coco", mistakes=[mistake("deletes-crowds"), mistake("area-from-box")]),
        # The mistake counts-crowds is this convention, and the audit prefers a convention.
        planted("coco", [("crowd", "unread")], [mistake("cap-per-image")]),
        planted("coco", mistakes=[cut_off(0.25), mistake("area-from-box")]),
        planted("coco", mistakes=[cut_off(0.5), mistake("skips-undetected-classes")]),
        planted("coco", mistakes=[cut_off(0.37), mistake("counts-crowds")]),
        planted("coco", mistakes=[cut_off(0.37), mistake("area-from-box")]),
        planted("coco", [("pixel_inclusive", True)], [mistake("counts-crowds")]),
        planted("coco", [("pixel_inclusive", True), ("integration", "all-point")]),
        planted("coco", mistakes=[cut_off(0.37)]),
        planted("coco", mistakes=[cut_off(0.08)]),
        planted("coco", [("image_cap", 7)]),
    ],
    ids=lambda variant: variant.label,
)
def test_what_was_planted_in_a_summary_is_traced(coco, variant):
    metrics = run(coco, variant).metrics
    found = audit(coco, summary(metrics.values()))
    # Three digits do not always show a second cause, so it may be only a candidate.
    made = {one.name for one in variant.mistakes}, dict(variant.changes)
    assert made in [(set(one.mistakes), one.changes) for one in found.matches + found.candidates]
    assert found.matches or variant.departures == 2
    for first in found.matches[:1]:
        assert run(coco, first.variant).metrics == pytest.approx(metrics, abs=1e-3)
    if found.matches and (
        cut := [float(one.setting.split()[-1]) for one in variant.mistakes if one.keeps_scores]
    ):
        low, high = found.matches[0].fitted["score-cut-off"]
        assert low <= cut[0] <= high < low + 0.05


@pytest.mark.parametrize(
    ("variant", "metric"),
    [
        (planted("yolov5", mistakes=[cut_off(0.43)]), "AP50"),
        (planted("voc2007", mistakes=[cut_off(0.61)]), "AP50"),
        (planted("voc2012", [("thresholds", (0.62,))]), "AP"),
        (planted("coco", [("caps", (1, 2))]), "AP"),
        (planted("tutorial", mistakes=[mistake("pools-images")]), "AP50"),
    ],
    ids=lambda value: getattr(value, "label", value),
)
def test_what_was_planted_in_class_rows_is_traced(cartucho, variant, metric):
    found = audit(cartucho, class_rows(cartucho, variant, metric))
    like_first = [one for one in found.matches if one.group == 1]
    made = {one.name for one in variant.mistakes}
    assert any(
        (set(one.mistakes), one.changes) == (made, dict(variant.changes)) for one in like_first
    )


def test_a_mistake_beside_a_changed_convention_is_a_candidate_until_the_tool_is_named(cartucho):
    variant = planted("voc2012", [("integration", "101-point")], [mistake("pools-images")])
    claims = class_rows(cartucho, variant, "AP50")
    found = audit(cartucho, claims)
    assert found.verdict == "inconclusive"
    assert variant.label in [one.description for one in found.candidates]
    assert audit(cartucho, claims, protocol="voc2012").matches[0].description == variant.label


def test_a_round_threshold_is_not_taken_for_an_odd_one_of_another_tool(cartucho):
    """On these files, 0.3 without the added pixel gives the values of 0.32 with it."""
    claims = class_rows(cartucho, planted("mmdet", [("thresholds", (0.3,))]), "AP")
    assert audit(cartucho, claims).matches[0].changes == {"thresholds": (0.3,)}


def test_a_cut_off_that_fits_one_short_number_is_no_match(cartucho):
    value = run(cartucho, planted("voc2012", mistakes=[cut_off(0.71)])).metrics["AP"]
    found = audit(cartucho, f"AP50={value:.4f}")
    assert found.verdict == "inconclusive"
    assert ["score-cut-off"] in [one.mistakes for one in found.candidates]


def test_no_invented_summary_is_explained(coco, monkeypatch):
    """Half lie anywhere within 0.02 of the real one, and half within 0.003, as a twin's would."""
    real, rng = run(coco, planted("coco")).metrics.values(), random.Random(0)
    work, explained = Evaluator(coco, 1), []
    # The variants' values do not depend on the claims, so all the audits can share them.
    monkeypatch.setattr("refmap.analysis.audit.audit.Evaluator", lambda *_: work)
    for number in range(INVENTED):
        steps = (20, 3)[number % 2]
        text = summary(value + rng.randint(-steps, steps) / 1000 for value in real)
        explained += audit(coco, text, jobs=1).matches[:1]
    assert explained == []
