"""Stages alone, and a drop-in's arrays: faults are planted, and must be found and named."""

import itertools
import sys
from functools import partial

import msgspec
import numpy as np
import pycocotools.mask
import pytest
from pycocotools.cocoeval import COCOeval

from refmap.analysis.variants.variant import Variant
from refmap.exceptions import InputError
from refmap.oracle.adapters.drop_in import DropIn
from refmap.oracle.comparison import MetricComparison
from refmap.oracle.conformance.vectors import vectors_for
from refmap.oracle.findings import Finding
from refmap.oracle.harness.evaluators import open_evaluator
from refmap.oracle.replay import Saved, replay_saved
from refmap.oracle.scenes.generate import generate
from refmap.oracle.scenes.scene import Scene
from refmap.oracle.stages.cells import expected_cells
from refmap.oracle.stages.passes import check_cells, check_stage
from refmap.protocols import COCO, PROTOCOLS
from tests.oracle.stages import kernels

VECTORS = {vector.name: vector.scene for vector in vectors_for(COCO)}
SCENES = [
    s for s in (*VECTORS.values(), *itertools.islice(generate(COCO), 20)) if s.box_count() < 30
]
FEW = [VECTORS[f"coco-{n}"] for n in ("undetected-class", "ranked-across-images", "cap-of-ten")]


def alone(stage, function=None, **way):
    with open_evaluator(function, **way) as evaluator:
        return check_stage(evaluator, stage, Variant("coco", COCO), SCENES, 1e-9)


def replayed(evaluator, finding, tolerance):
    saved = Saved(Variant("coco", COCO), {Scene(finding.truth, finding.detections): finding})
    standing, _ = replay_saved(MetricComparison(evaluator, COCO, tolerance), saved)
    return standing[0] if standing else None


def finer(target, scenes=FEW):
    with open_evaluator(DropIn(target)) as evaluator:
        return check_cells(evaluator, Variant("coco", COCO), scenes, 1e-9)


@pytest.mark.parametrize(
    ("stage", "function"),
    [
        ("iou", pycocotools.mask.iou),
        *((name, getattr(kernels, name)) for name in ("iou", "match", "ap")),
    ],
)
def test_a_right_stage_has_no_finding(stage, function):
    probed = alone(stage, function)
    assert (probed.findings, probed.scenes.failed, probed.scenes.skipped) == ([], {}, {})
    assert len(probed.scenes.compared) > len(SCENES) / 2


@pytest.mark.parametrize(
    ("stage", "fault", "causes"),
    [
        ("iou", {"extra": 1}, {"pixel_inclusive=true"}),
        ("iou", {"clamp": False}, {"unexplained-iou"}),
        ("iou", {"block": 8}, {"unexplained-iou"}),
        ("match", {"above": True}, {"threshold_test=above"}),
        ("match", {"first": True}, {"iou_tie=first"}),
        ("match", {"above": True, "first": True}, {"threshold_test=above", "iou_tie=first"}),
        ("match", {"reuse": True}, {"unexplained-match"}),
        ("ap", {"levels": 11}, {"integration=11-point"}),
        ("ap", {"envelope": False}, {"envelope=false"}),
    ],
)
def test_a_fault_in_a_stage_is_named_on_a_small_scene_and_replays(stage, fault, causes):
    right = getattr(kernels, stage)
    findings = alone(stage, partial(right, **fault)).findings
    assert {finding.cause for finding in findings} == causes
    stored = msgspec.json.decode(msgspec.json.encode(findings[0]), type=Finding)
    assert len(stored.detections) <= fault.get("block", 3) + 1
    assert abs(stored.expected - stored.actual) > 1e-9
    with open_evaluator(partial(right, **fault)) as faulty, open_evaluator(right) as fixed:
        assert replayed(faulty, stored, 1e-9).cause == stored.cause
        assert replayed(fixed, stored, 1e-9) is None


def test_an_iou_of_corners_is_told_which_setting_it_needs():
    def of_corners(a, b, eps=0.0):
        assert eps == 0
        sizes = [np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]) for boxes in (a, b)]
        with np.errstate(all="ignore"):
            return np.nan_to_num(kernels.iou(*sizes, False), posinf=0, neginf=0)

    probed = alone("iou", of_corners)
    assert probed.findings[0].cause == "box_form=corners"
    assert set(probed.scenes.skipped) == {"unsupported: crowd"}


@pytest.mark.parametrize(
    ("function", "cause", "words"),
    [
        (lambda a, b, crowd: kernels.iou(a, b, crowd).T, "unexplained-iou", "has the shape"),
        (lambda a, b: a[len(b)], "crash-IndexError", "out of bounds"),
        (lambda a, b: "high", "malformed", "a row for each detection"),
    ],
)
def test_a_stage_that_gives_no_matrix_has_a_finding(function, cause, words):
    assert words in {f.cause: f.explanation for f in alone("iou", function).findings}[cause]


def test_a_nan_does_not_hide_a_wrong_number():
    def faulty(a, b, crowd):
        return kernels.iou(a, b, crowd, block=8) * (np.nan if len(a) == 1 else 1)

    causes = [finding.cause for finding in alone("iou", faulty).findings]
    assert sorted(causes) == ["unexplained-iou", "unexplained-iou+undefined"]


def test_a_stage_that_overwrites_its_arguments_has_a_finding():
    def converts_in_place(detections, truths, crowd):
        overlaps = kernels.iou(detections, truths, crowd)
        truths[:, 2:] += truths[:, :2]
        return overlaps

    (finding,) = alone("iou", converts_in_place).findings
    assert (finding.cause, "argument 2" in finding.explanation) == ("overwrites-input", True)


def test_a_command_can_be_a_stage():
    program = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    print(json.dumps(sum(asked["hits"]) / asked["truths"]), flush=True)  # recall, not AP
"""
    probed = alone("ap", command=[sys.executable, "-c", program])
    assert [finding.cause for finding in probed.findings] == ["unexplained-ap"]


def test_a_whole_evaluator_is_no_stage():
    with pytest.raises(InputError, match="leave out stage="):
        alone("iou", DropIn("pycocotools"))


class SwapsClasses(COCOeval):
    """Every mean is right."""

    def accumulate(self):
        super().accumulate()
        self.eval["recall"] = self.eval["recall"][:, ::-1]


class IgnoresImages(COCOeval):
    def evaluate(self):
        self.params.imgIds = self.cocoGt.getImgIds()
        super().evaluate()


class KeepsOldTruths(COCOeval):
    def _prepare(self):
        before = self._gts
        super()._prepare()
        for group, truths in before.items():
            self._gts[group] += truths


class NeedsThreeCaps(COCOeval):
    def evaluate(self):
        assert len(self.params.maxDets) == 3
        super().evaluate()


def test_pycocotools_gives_every_cell_under_every_trial():
    probed = finer("pycocotools", SCENES[::12] + FEW)
    assert (probed.findings, probed.scenes.failed) == ([], {})
    assert "iouThrs, recThrs, maxDets, areaRng, imgIds, catIds, useCats" in probed.covered[1]


@pytest.mark.parametrize(
    ("name", "cause", "words"),
    [
        ("SwapsClasses", "unexplained-cells", "IoU 0.5, category 1, all sizes, maxDets 1"),
        ("IgnoresImages", "params-imgIds", '"imgIds"'),
        ("KeepsOldTruths", "params-second-run", '"second-run"'),
        ("NeedsThreeCaps", "crash-AssertionError+params-maxDets", '"maxDets": [2]'),
    ],
)
@pytest.mark.slow
def test_a_fault_that_no_default_mean_shows_is_found_and_replays(name, cause, words):
    finding = finer(f"{__name__}:{name}").findings[0]
    assert (finding.cause, words in finding.explanation) == (cause, True), finding
    for target, stands in [(f"{__name__}:{name}", True), ("pycocotools", False)]:
        with open_evaluator(DropIn(target)) as evaluator:
            assert (replayed(evaluator, finding, 1e-9) is not None) == stands


def test_an_evaluator_of_means_is_not_asked_for_arrays():
    with open_evaluator(lambda truth, detections: pytest.fail("asked")) as evaluator:
        assert check_cells(evaluator, Variant("coco", COCO), FEW, 1e-9).scenes.compared == []


def test_a_subset_that_holds_no_mask_has_only_undefined_cells():
    vector = vectors_for(PROTOCOLS["coco-segm"].protocol)[0]
    images = vector.scene.rows("images")
    scene = vector.scene.changed(images=[*images, {**images[0], "id": 99, "file_name": "99.jpg"}])
    cells = expected_cells(scene, {"imgIds": [99]}, Variant("", vector.protocol))
    assert np.unique(cells["precision"]).tolist() == [-1]
