import math
from dataclasses import fields, replace

import numpy as np
import pytest

from refmap.conventions import Protocol, SizeRange
from refmap.protocols import ALIASES, COCO, VOC2007, VOC2012
from tests.kernel.support import refusal
from tests.naive import model

THRESHOLDS = "rising IoUs above 0 and at most 1, such as 0.5"
NAMES = "named with letters only, each differently"
ENDS = "numbers with 0 <= low <= high <= 1e38"


@pytest.mark.clause("protocol.conventions")
@pytest.mark.parametrize(("named", "table"), [(VOC2012, model.VOC2012), (COCO, model.COCO)])
def test_the_named_protocols_are_the_specifications_columns(named, table):
    assert [field.name for field in fields(Protocol)] == list(table)
    assert Protocol(**{name: value for name, value in table.items() if value is not None}) == named


@pytest.mark.clause("protocol.conventions")
def test_the_voc_protocols_differ_only_in_integration():
    assert replace(VOC2012, integration="11-point") == VOC2007
    assert ALIASES["voc2010"] == "voc2012"


@pytest.mark.clause("protocol.conventions")
def test_any_sequence_is_stored_as_plain_data():
    protocol = Protocol(
        thresholds=np.array([0.5, 1]),
        caps=np.array([1, 2]),
        classes=[7],
        images=np.array(["a"]),
        size_ranges=[["s", 0, 1]],
    )
    stored = protocol.thresholds, protocol.caps, protocol.classes, protocol.images
    assert repr(stored) == "((0.5, 1.0), (1, 2), ('7',), ('a',))"
    assert repr(protocol.size_ranges) == "(SizeRange(name='s', low=0, high=1),)"
    assert Protocol(classes=None, images=[139]).images == ("139",)


@pytest.mark.clause("protocol.conventions")
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("thresholds", (1e-9, 1)),
        ("threshold_limit", 1e-9),
        ("union_epsilon", 1),
        ("caps", (1,)),
        ("size_ranges", (SizeRange("point", 0, 0), SizeRange("wide", 0, 1e38))),
    ],
)
def test_the_ends_of_each_range_of_values_are_accepted(name, value):
    assert getattr(Protocol(**{name: value}), name) == value


@pytest.mark.clause("protocol.conventions")
@pytest.mark.parametrize(
    ("name", "value", "rule"),
    [
        ("matching", "greedy", "'best' or 'free'"),
        ("ramp", "yes", "False or True"),
        ("thresholds", (), THRESHOLDS),
        ("thresholds", (0.0,), THRESHOLDS),
        ("thresholds", (0.5, 0.5), THRESHOLDS),
        ("thresholds", (0.75, 0.5), THRESHOLDS),
        ("thresholds", (0.25, 0.5, 1.5), THRESHOLDS),
        ("thresholds", (math.nan,), THRESHOLDS),
        ("threshold_limit", 0, "above 0 and at most 1"),
        ("threshold_limit", 1.5, "above 0 and at most 1"),
        ("union_epsilon", -1e-9, "from 0 to 1"),
        ("union_epsilon", "0", "from 0 to 1"),
        ("threshold_limit", None, "above 0 and at most 1"),
        ("size_ranges", (SizeRange(1, 0, 1),), NAMES),
        ("size_ranges", (SizeRange("s", "0", 1),), ENDS),
        ("size_ranges", (SizeRange("s", 0, 1.5e38),), ENDS),
        ("union_epsilon", 1.5, "from 0 to 1"),
        ("caps", (0,), "rising whole numbers above 0"),
        ("caps", (10, 1), "rising whole numbers above 0"),
        ("size_ranges", (SizeRange("50", 0, 1),), NAMES),
        ("size_ranges", (SizeRange("s", 0, 1), SizeRange("s", 1, 2)), NAMES),
        ("size_ranges", (SizeRange("s", -1, 1),), ENDS),
        ("size_ranges", (SizeRange("s", 2, 1),), ENDS),
        ("size_ranges", (SizeRange("s", 0, math.inf),), ENDS),
    ],
)
def test_a_value_without_meaning_is_refused_with_its_rule(name, value, rule):
    assert refusal(Protocol, **{name: value}) == f"{name} is {value!r}, but must be {rule}"


@pytest.mark.parametrize(
    ("name", "value", "example"),
    [
        ("thresholds", 0.5, "0.5,0.75"),
        ("thresholds", ["x"], "0.5,0.75"),
        ("caps", None, "1,10,300"),
        ("caps", [1.5], "1,10,300"),
        ("size_ranges", [("s", 1)], "s:0:1024,l:1024:1e10"),
        ("classes", "cat", "cat,dog"),
    ],
)
def test_what_is_not_a_list_of_the_right_kind_is_refused(name, value, example):
    message = f"{name} is {value!r}, but must be a list, of items such as {example}"
    assert refusal(Protocol, **{name: value}) == message
