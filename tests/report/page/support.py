"""Pages without their slow parts, for the tests that read neither plots nor other protocols."""

from collections import defaultdict
from contextlib import contextmanager
from unittest import mock

from refmap.analysis.compare.compare import Comparison
from refmap.report.page import analyses, render
from refmap.report.page.charts import EmbeddedPlot


@contextmanager
def without_slow_parts():
    no_plots = defaultdict(lambda: EmbeddedPlot("data:,", 1, 1))
    alone = Comparison(metric="AP", values={}, undefined={}, protocols={}, conventions={})
    with (
        mock.patch.object(render, "embedded_plots", return_value=no_plots),
        mock.patch.multiple(analyses, compare=lambda *_, **__: alone, _widest_gap=lambda *_: None),
    ):
        yield
