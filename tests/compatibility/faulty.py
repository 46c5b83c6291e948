"""An evaluator that is sure to give `refmap check` a finding."""

from dataclasses import replace

from refmap import reference
from refmap.protocols import VOC2012


def without_the_plus_one(truth, detections):
    return reference.evaluate(truth, detections, replace(VOC2012, pixel_inclusive=False))
