"""Each adapter runs its real package. Those that need heavy ones are in tests/heavy_peers."""

import json

import pytest

from refmap.exceptions import InputError
from refmap.lookup import get_protocol
from refmap.oracle.adapters import ADAPTERS
from refmap.oracle.conformance.vector_tests import judge
from refmap.oracle.conformance.vectors import vectors_for
from refmap.oracle.harness.evaluators import open_evaluator


def not_agreeing(adapter, protocol=None):
    """The status of each usual vector on which an adapter does not agree."""
    chosen = get_protocol(protocol or ADAPTERS[adapter].protocol)
    vectors = vectors_for(chosen)
    assert vectors
    with open_evaluator(adapter, protocol=chosen, timeout=120) as evaluator:
        statuses = {vector.name: judge(evaluator, vector).status for vector in vectors}
    return {name: status for name, status in statuses.items() if status != "agrees"}


def on_coco_val(adapter, data):
    """An adapter's metrics on 100 real images, and as many of pycocotools' recorded ones."""
    folder = data / "coco-val2014-100"
    names = "instances_val2014_100", "instances_val2014_fakebbox100_results", "expected"
    truth, found, expected = (json.loads((folder / f"{n}.json").read_text()) for n in names)
    with open_evaluator(adapter, timeout=300) as evaluator:
        values = list(evaluator.ask(truth, found).values())[:12]
    return values, expected["stats"][: max(len(values), 6)]


@pytest.mark.parametrize("adapter", ["faster-coco-eval", "hotcoco"])
def test_a_drop_in_agrees_on_every_usual_vector(adapter):
    assert not_agreeing(adapter) == {}


@pytest.mark.parametrize(
    ("adapter", "protocol"),
    [("pycocotools", "coco-segm"), ("pycocotools", "coco-keypoints")],
)
def test_an_adapter_is_told_the_shape(adapter, protocol):
    assert not_agreeing(adapter, protocol) == {}


def test_an_adapter_of_boxes_refuses_other_shapes():
    with pytest.raises(InputError, match="does not pass the shape mask"):
        not_agreeing("globox", "coco-segm")


@pytest.mark.parametrize("adapter", ["pycocotools", "faster-coco-eval", "hotcoco"])
def test_a_drop_ins_adapter_gives_pycocotools_numbers_on_real_data(adapter, data):
    values, expected = on_coco_val(adapter, data)
    assert values == pytest.approx(expected, abs=1e-12)


def test_globox_skips_crowds_and_areas_and_differs_where_its_source_does():
    # It holds corners, and it stops at an in-range truth before it tests the threshold.
    differs = ["box-form", "out-of-range-absorbs-once", "out-of-range-not-blocked"]
    crowds = [f"crowd-{end}" for end in ("missed", "absorbs", "is-a-last-resort", "partly-covers")]
    assert not_agreeing("globox") == {
        **{f"coco-{name}": "differs" for name in differs},
        **{f"coco-{name}": "skipped" for name in [*crowds, "stated-area"]},
    }
