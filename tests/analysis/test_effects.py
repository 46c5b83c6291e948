"""Notices say what they do to the number."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import pytest

import refmap
from refmap.analysis import effects
from refmap.conventions import Protocol
from refmap.formats.load import from_coco, load
from refmap.kernel.evaluate import evaluate
from refmap.lookup import applicable
from refmap.protocols import COCO, PROTOCOLS, VOC2012
from tests.scenes import CROWD, DIFFICULT, scene

CASES = Path(__file__).parents[1] / "golden" / "cases"
HIT, FAR = [0, 0, 10, 10], [50, 50, 60, 60]
TIED = scene(([HIT], [[*FAR, 0, 0.5], [*HIT, 0, 0.5]]))


def messages(dataset, protocol=COCO):
    result = evaluate(dataset, protocol)
    notices = effects.with_effects(dataset, result, effects.result_notices(result))
    return {notice.code: notice.message for notice in notices}


def case(name):
    return load(CASES / name / "gt.json", CASES / name / "dt.json")


def numbered(ids, found=(0, 1, 2), area=100):
    """Three truths in a row with these ids, of which some are found exactly."""
    boxes = [{"image_id": 1, "category_id": 1, "bbox": [20 * n, 0, 10, 10]} for n in range(3)]
    truth = {
        "info": {},
        "images": [{"id": 1}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [
            {**box, "id": one, "area": area, "iscrowd": 0}
            for box, one in zip(boxes, ids, strict=True)
        ],
    }
    return truth, [{**boxes[n], "score": 1 - n / 10} for n in found]


@pytest.mark.parametrize("name", effects.ID_FAULTS)
@pytest.mark.parametrize("protocol", [COCO, VOC2012])
def test_an_id_notice_gives_what_pycocotools_was_recorded_to_print(name, protocol):
    printed = json.loads((CASES / name / "case.json").read_text())["pycocotools_2.0.11"]["AP"]
    expected = f"pycocotools prints {printed:.3f} for this file; the right value is 1.000."
    assert messages(case(name), protocol)[name].endswith(expected)


def test_both_id_faults_are_given_together_as_live_pycocotools_has_them():
    from pycocotools.coco import COCO as Index
    from pycocotools.cocoeval import COCOeval

    truth, detections = numbered([0, 5, 5])
    found = messages(from_coco(truth, detections))
    index = Index()
    index.dataset = truth
    index.createIndex()
    tool = COCOeval(index, index.loadRes(detections), "bbox")
    tool.evaluate()
    tool.accumulate()
    tool.summarize()
    for code in effects.ID_FAULTS:
        assert f"prints {tool.stats[0]:.3f} for this file with both of its faults" in found[code]


def test_an_id_fault_that_moves_nothing_says_so():
    found = messages(from_coco(*numbered([0, 1, 2], found=[1])))
    assert "none of its 12 numbers moves" in found["annotation-id-zero"]


@pytest.mark.parametrize(
    ("name", "value"), [("tied-scores-file-order", "0.500000"), ("string-image-ids", "1.000000")]
)
def test_a_number_that_rests_on_a_tie_comes_with_its_range(name, value):
    expected = f"It is {value} here; over all orders it runs from 0.500000 to 1.000000."
    assert expected in messages(case(name))["tied-scores"]


def test_ties_that_cannot_move_the_number_give_no_notice(monkeypatch):
    harmless = scene(([HIT], [[*HIT, 0, 0.9], [*FAR, 0, 0.5], [*FAR, 0, 0.5]]))
    assert messages(harmless) == {}
    monkeypatch.setattr(effects, "SMALL_RUN_PAIRS", 0)
    assert messages(harmless) == {}


def test_large_data_gets_the_orders_that_need_no_matching(monkeypatch):
    monkeypatch.setattr(effects, "SMALL_RUN_PAIRS", 0)
    assert "at least from 0.500000 to 1.000000" in messages(TIED)["tied-scores"]
    assert "may move" in messages(scene(([HIT], [[*HIT, 0, 0.5]] * 2)))["tied-scores"]
    assert messages(scene(([HIT], [[*HIT, 0, 0.5]]))) == {}


@pytest.mark.parametrize("name", applicable(TIED))
def test_the_notice_on_ties_names_a_tool_whose_sort_is_unstable(name):
    tool = PROTOCOLS[name]
    message = messages(TIED, replace(tool.protocol, thresholds=(0.3,)))["tied-scores"]
    assert ("sorts unstably" in message) == (f"behind {name} " in message) == tool.unstable_sort


@pytest.mark.parametrize(
    ("flag", "code"), [(CROWD, "crowd-flag-unread"), (DIFFICULT, "difficult-flag-unread")]
)
def test_an_unread_flag_gives_the_value_with_it_read(flag, code):
    dataset = scene(([HIT, [*FAR, 0, flag]], [[*HIT, 0, 0.9]]))
    assert messages(dataset, Protocol())[code].endswith("AP is 1.000000, not 0.500000.")


def test_a_cap_gives_the_value_without_it():
    found = [[*HIT, 0, 0.9], [*FAR, 0, 0.8]]
    for truths, effect in ([HIT, FAR], "is 1.000000, not 0.500000"), ([HIT], "stays 1.000000"):
        message = messages(scene((truths, found)), Protocol(caps=(1,)))["detections-capped"]
        assert message.endswith(f"With no maximum, AP {effect}.")


def test_an_undefined_number_has_no_effects():
    assert list(messages(scene(([], [[*HIT, 0, 0.5]] * 2)))) == ["classes-without-truth"]


def test_on_a_large_run_only_ties_that_weigh_are_looked_into(monkeypatch):
    monkeypatch.setattr(effects, "SMALL_RUN_PAIRS", 0)
    assert "tied-scores" in messages(TIED)
    # One tie at rank 101 of a class with 100 truths can move AP by 1 / 101 / 100, under 5e-4.
    images = [([HIT], [[*HIT, 0, 200 - rank]]) for rank in range(100)]
    slight = scene(*images, ([], [[*HIT, 0, 101]]))
    assert messages(slight) == {}
    monkeypatch.undo()
    assert "tied-scores" in messages(slight)


def test_python_has_the_notice_on_equal_scores_that_the_commands_have():
    assert {n.code: n.message for n in refmap.evaluate(TIED).notices} == messages(TIED)
    assert list(messages(TIED)) == ["tied-scores"]


def test_a_result_can_be_pickled_with_its_notices():
    result = refmap.evaluate(TIED, refmap.Protocol(caps=(1,)))
    copy = pickle.loads(pickle.dumps(result))
    assert [notice.code for notice in copy.notices] == ["detections-capped", "tied-scores"]
