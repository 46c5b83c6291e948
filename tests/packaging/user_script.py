"""A user's program, which must run, and pass `mypy --strict`, against an installed refmap."""

from dataclasses import replace
from fractions import Fraction
from typing import Any, assert_type

import refmap

dataset: refmap.Dataset = refmap.load("example/truth.json", "example/detections.json")
protocol: refmap.Protocol = replace(refmap.get_protocol("coco"), caps=(1, 10, 300))
result: refmap.Result = refmap.evaluate(dataset, protocol, iou=0.75)
assert_type(result.metrics["AR300"], float | Fraction | None)
assert_type(refmap.iou([0, 0, 2, 2], (1, 1, 3, 3), pixel_inclusive=True), float)
print(refmap.iou_matrix([[0, 0, 2, 2]], [[1, 1, 3, 3]]).shape)
print(refmap.average_precision([0.5, 1.0], [1.0, 0.5], "voc2007"))
print(refmap.compare(dataset).spread, refmap.audit(dataset, "50.1").tried)
print(refmap.compare(dataset, from_protocol="coco", to_protocol="yolov5").steps[0].delta)
print(refmap.firmness(dataset, resamples=10).interval, refmap.analyse_errors(result).kinds)
print(refmap.explain(result, class_name="dog").ap, refmap.operating_points(result).best)
refmap.plots.precision_recall(result, class_name="dog").set_title("dogs")

accumulator = refmap.Accumulator()
accumulator.update(
    [{"boxes": [[0, 0, 9, 9]], "labels": [1], "scores": [0.9]}],
    [{"boxes": [[0, 0, 9, 9]], "labels": [1]}],
)
assert accumulator.compute().metrics["AP"] == 1


def says_zero(truth: dict[str, Any], detections: list[dict[str, Any]]) -> dict[str, float]:
    return {"AP": 0.0}


assert refmap.check(says_zero, protocol="voc2012", scenes=10).findings
