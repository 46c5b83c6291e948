"""Evaluators that are right have no finding in a default check, whatever the seed."""

import pytest

import refmap


@pytest.mark.parametrize("adapter", ["pycocotools", "faster-coco-eval", "hotcoco"])
@pytest.mark.parametrize("seed", range(5))
def test_a_default_check_of_a_faithful_evaluator_finds_nothing(seed, adapter):
    report = refmap.check(adapter, seed=seed, timeout=120)
    assert (report.findings, report.groups["main"].skipped) == ((), {})
