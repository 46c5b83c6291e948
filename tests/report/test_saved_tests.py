"""A saved test runs without refmap, fails on the faulty evaluator, and passes on the fixed one."""

import subprocess
import sys
from dataclasses import replace

import pytest

from refmap.oracle.conformance.vectors import load_vectors
from refmap.oracle.findings import CheckReport, Finding
from refmap.protocols import COCO
from refmap.report.saved_tests import saved_test

VECTORS = {vector.name: vector for vector in load_vectors()}
REPORT = CheckReport(
    evaluator='coding: nothing """\n1 / 0',  # an evaluator's text stays text
    protocol_name="coco",
    protocol=COCO,
    findings=(),
    groups={},
    metrics=(),
    unknown_metrics=(),
    seed=0,
    tolerance=1e-6,
)
MINE = """
import json, sys
from pycocotools.cocoeval import COCOeval
from pycocotools.mask import iou

def right(truth, detections): return {"AP": 1, "APl": None, "per_class": {1: 1}}
def wrong(truth, detections): return [0.5] * 12
def wrong_class(truth, detections): return {"AP": 1, "per_class": {1: {"AP": 0.5}}}
def remembers(truth, detections, seen=[]): return {"AP": seen.append(0) or len(seen)}
def empties(truth, detections): return {"AP": detections and detections.pop() and 1 or 0}
def caches(truth, detections, seen={}): return {"AP": seen.setdefault(id(truth), len(detections))}
def bare(truth, detections): return 1.0
def moves(truth, detections): return detections[0]["bbox"].reverse() or 1.0
def crashes(truth, detections): return {"error": "no GPU"}
def half_iou(a, b): return iou(a, b, [0]) / 2

class NoRecall(COCOeval):
    def accumulate(self):
        super().accumulate()
        self.eval["recall"] *= 0

if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(globals()[sys.argv[1]](**json.loads(line))))
"""


def finding(vector, **more):
    scene = VECTORS[vector].scene
    words = {"cause": "c", "causes": ("c",), "explanation": "'''\r\x00\\N{", "kind": "unexplained"}
    return Finding(scenes=1, truth=scene.truth, detections=scene.detections, **words, **more)


@pytest.mark.slow
def test_each_way_to_plug_in_gives_a_test_that_tells_faulty_from_fixed(tmp_path):
    mean = finding("coco-perfect", metric="AP", expected=1.0)
    boxes = {"detections": [[0, 0, 2, 2]], "truths": [[0, 0, 2, 4]], "crowd": [False]}
    cell = {"request": {"params": {"maxDets": [2]}, "cells": True}, "cell": ("recall", 0, 0, 0, 0)}
    program = [sys.executable, "mine.py"]
    cases = {  # the finding, the way, and the faulty and the fixed evaluator
        "mean": (mean, "function", "mine:wrong", "mine:right"),
        "undefined": (
            replace(mean, metric="APl", expected=None),
            "function",
            "mine:wrong",
            "mine:right",
        ),
        "class": (replace(mean, metric="AP[1]"), "function", "mine:wrong_class", "hotcoco"),
        "bare": (mean, "function", "mine:wrong", "mine:bare"),
        "overwrites": (
            replace(finding("coco-perfect"), cause="overwrites-input"),
            "function",
            "mine:moves",
            "mine:bare",
        ),
        "crash": (finding("coco-perfect"), "function", "mine:crashes", "mine:right"),
        "earlier": (
            replace(mean, earlier={"truth": {}, "detections": []}),
            "function",
            "mine:remembers",
            "mine:right",
        ),
        "twice": (replace(mean, earlier={"calls": 2}), "function", "mine:empties", "mine:right"),
        "in_place": (
            replace(mean, earlier={"truth": {}, "detections": [], "in_place": True}),
            "function",
            "mine:caches",
            "mine:right",
        ),
        "command": (mean, "command", [*program, "wrong"], [*program, "right"]),
        "stage": (
            replace(mean, request={"stage": "iou", **boxes}),
            "function",
            "mine:half_iou",
            "mine:iou",
        ),
        "cell": (replace(mean, **cell), "cocoeval", "mine:NoRecall", "pycocotools"),
        "adapter": (
            finding(
                "coco-out-of-range-not-blocked",
                metric="APm",
                expected=VECTORS["coco-out-of-range-not-blocked"].expected["APm"],
            ),
            *("function", "globox", "pycocotools"),
        ),
    }
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "conftest.py").write_text("import sys; sys.modules['refmap'] = None")
    expected = set()
    for name, (found, way, *evaluators) in cases.items():
        for outcome, evaluator in zip(["FAILED", "PASSED"], evaluators, strict=True):
            file = tmp_path / f"test_{name}_{outcome}.py"
            file.write_text(saved_test(REPORT, found, **{way: evaluator}), "utf-8")
            expected.add(f"{outcome} {file.name}::test_the_finding_is_gone")
    run = [sys.executable, "-m", "pytest", "-q", "-rA", "--tb=line", "--show-capture=no"]
    out = subprocess.run(run, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    assert expected <= {line.partition(" - ")[0] for line in out.splitlines()}, out
    assert "NameError" not in out
