"""Plots of a result. Each function draws on the Matplotlib axes ``ax``, and returns them.

Without ``ax`` it makes a figure of its own, which needs no display.
"""

from refmap.report.plots.classes import class_ap
from refmap.report.plots.confusions import confusion
from refmap.report.plots.curves import precision_recall
from refmap.report.plots.errors import error_breakdown
from refmap.report.plots.files import save
from refmap.report.plots.gaps import waterfall
from refmap.report.plots.image.boxes import image_boxes
from refmap.report.plots.overlaps import ap_by_threshold, iou_histogram

__all__ = [
    "ap_by_threshold",
    "class_ap",
    "confusion",
    "error_breakdown",
    "image_boxes",
    "iou_histogram",
    "precision_recall",
    "save",
    "waterfall",
]
