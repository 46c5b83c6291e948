"""Notices that depend on the protocol. Expected counts are read off the scenes."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

import refmap.formats
from refmap.formats.notices import protocol_notices
from refmap.kernel.evaluate import evaluate
from refmap.lookup import get_protocol
from tests.scenes import CROWD, DIFFICULT, scene

BOX = [0, 0, 10, 10]


def said(dataset, name="coco", only=None, **changes):
    result = evaluate(dataset, replace(get_protocol(name), **changes), only=only)
    return {notice.code: notice.message for notice in protocol_notices(result)}


def test_a_cap_is_noticed_only_when_it_cuts():
    dataset = scene(([BOX], [[*BOX, 0, 0.5]] * 5))
    assert said(dataset, caps=(1, 5)) == said(dataset, caps=()) == {}
    message = said(dataset, caps=(1, 3))["detections-capped"]
    assert "cut 2 detections in 1 image" in message
    assert "caps=5" in message


def test_detections_of_a_class_without_truth_are_counted():
    dataset = scene(([BOX], [[*BOX, 1, 0.5]] * 2), classes=3)
    assert "2 detections were never scored, in 1 class" in said(dataset)["classes-without-truth"]
    assert "counts as 0" in said(dataset, "darknet")["classes-without-truth"]
    assert said(dataset, class_agnostic=True) == {}


@pytest.mark.parametrize(
    ("flag", "reads", "ignores", "code"),
    [
        (DIFFICULT, "voc2007", "coco", "difficult-flag-unread"),
        (CROWD, "coco", "voc2007", "crowd-flag-unread"),
    ],
)
def test_a_flag_is_either_noticed_as_unread_or_sets_its_truth_aside(flag, reads, ignores, code):
    dataset = scene(([[*BOX, 0, flag]], [[*BOX, 0, 0.5]]))
    assert list(said(dataset, ignores)) == [code]
    assert list(said(dataset, reads)) == ["classes-without-truth"]


def test_unknown_sizes_are_noticed_only_where_a_metric_needs_them():
    dataset = replace(scene(([[0, 0, 0.5, 0.5]], [])), in_pixels=False)
    assert "APs, APm, APl, ARs, ARm, ARl" in said(dataset)["sizes-unknown"]
    assert said(dataset, only=["AP"]) == {}


def test_the_manual_explains_every_notice():
    source = "".join(p.read_text("utf-8") for p in Path(refmap.__file__).parent.rglob("*.py"))
    manual = (Path(__file__).parents[2] / "docs" / "notices.md").read_text("utf-8")
    codes = re.findall(r'(?:Notice|noting|notice_of)\(\s*(?:\w+,\s*)?"([a-z-]+)"', source)
    assert len(codes) > 10
    assert [code for code in codes if f"`{code}`" not in manual] == []
