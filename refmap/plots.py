"""Plots, as functions that draw on Matplotlib axes and return them."""

from refmap.report.plots import *  # noqa: F403
from refmap.report.plots import __all__ as __all__
