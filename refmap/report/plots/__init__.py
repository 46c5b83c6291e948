"""Plots of a result. Each function draws on the Matplotlib axes ``ax``, and returns them.

Without ``ax`` it makes a figure of its own, which needs no display.
"""

from refmap.report.plots.boxes import image_boxes
from refmap.report.plots.files import save

__all__ = ["image_boxes", "save"]
