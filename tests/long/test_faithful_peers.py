"""Evaluators that are right have no finding in a default check, whatever the seed."""

import pytest

import refmap


@pytest.mark.parametrize("seed", range(20))
def test_a_default_check_of_pycocotools_finds_nothing(seed):
    report = refmap.check("pycocotools", seed=seed, timeout=120)
    assert (report.findings, report.groups["main"].skipped) == ((), {})


@pytest.mark.parametrize("adapter", ["faster-coco-eval", "hotcoco"])
def test_its_faithful_replacements_have_no_finding(adapter):
    assert refmap.check(adapter, timeout=120).findings == ()
