"""Each named protocol, as the naive evaluator computes it, is recognised."""

from dataclasses import asdict

import pytest

from refmap.oracle.check import check
from refmap.protocols import PROTOCOLS
from tests.oracle.planted import Faulty


def naive(name):
    return Faulty(asdict(PROTOCOLS[name].protocol), {})


@pytest.mark.parametrize("name", PROTOCOLS)
def test_identify_tells_each_named_protocol_from_all_others(name):
    report = check(naive(name).evaluate, identify=True)
    same = tuple(n for n in PROTOCOLS if PROTOCOLS[n].protocol == PROTOCOLS[name].protocol)
    assert (report.implements, report.findings) == (same, ())


@pytest.mark.parametrize("name", PROTOCOLS)
def test_any_named_protocol_checked_as_coco_is_explained_in_full(name):
    report = check(naive(name).evaluate)
    assert name in report.implements
    assert {finding.kind for finding in report.findings} <= {"convention", "rounding"}
