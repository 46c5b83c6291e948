"""The three levels, and live pycocotools, each as a function of two COCO documents."""

from dataclasses import replace

from refmap.protocols import COCO, VOC2012
from refmap.standards import coco, voc


def voc_options(protocol):
    """The keywords of `voc.evaluate` that give this protocol, or None if there are none."""
    free = {"thresholds": (0.5,), "integration": "all-point", "pixel_inclusive": True}
    if replace(protocol, **free) != VOC2012 or len(protocol.thresholds) > 1:
        return None
    if protocol.integration not in ("all-point", "11-point"):
        return None
    return {
        "threshold": protocol.thresholds[0],
        "eleven_point": protocol.integration == "11-point",
        "pixel_inclusive": protocol.pixel_inclusive,
    }


def by_standard(truth, results, protocol):
    """The metrics from the standard that has this protocol."""
    if protocol == COCO:
        return coco.evaluate(truth, results)
    return voc.evaluate(truth, results, **voc_options(protocol))
