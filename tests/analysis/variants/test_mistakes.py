"""The catalogue. Each scene's two values were worked out on paper."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from refmap.analysis.variants.mistake_effects import Setup
from refmap.analysis.variants.mistakes import MISTAKES, mistake
from refmap.analysis.variants.variant import Variant, run, single_changes
from refmap.conventions import Protocol
from refmap.formats.load import load
from refmap.lookup import get_protocol
from tests.scenes import scene

each_mistake = pytest.mark.parametrize("entry", MISTAKES, ids=lambda entry: entry.label)


@each_mistake
def test_a_mistake_shows_on_its_smallest_scene(entry):
    small = entry.scene
    base = get_protocol(small.protocol)
    right, wrong = (
        run(small.dataset(), Variant(small.protocol, base, mistakes=made)).metrics[small.metric]
        for made in [(), (entry,)]
    )
    assert small.right != small.wrong
    assert (right, wrong) == pytest.approx((small.right, small.wrong), abs=1e-12)


@each_mistake
def test_a_variant_survives_pickling(entry):
    variant = Variant("coco", get_protocol("coco"), (("matching", "best"),), (entry,))
    assert {pickle.loads(pickle.dumps(variant))} == {variant}


def test_each_mistake_has_its_own_label_and_breaks_a_clause_of_the_specification():
    spec = "".join(path.read_text() for path in (Path(__file__).parents[3] / "spec").glob("*.md"))
    assert len({entry.label for entry in MISTAKES}) == len(MISTAKES)
    assert [entry.clause for entry in MISTAKES if f"\n({entry.clause})=\n" not in spec] == []


@each_mistake
@pytest.mark.parametrize("images", [[], [([], [])], [([[0, 0, 9, 9]], [])], [([], [[0] * 6])]])
def test_a_mistake_finds_nothing_where_there_is_nothing_to_find(entry, images):
    result = run(scene(*images), Variant("coco", get_protocol("coco"), mistakes=(entry,)), ["AP"])
    assert result.metrics["AP"] in (None, 0)


def test_output_is_rounded_as_a_format_string_rounds():
    halves = (np.arange(400) + 0.5) / 1000
    dataset = scene(([], [[x, x, x, x, 0, x / 100] for x in (halves * 100).tolist()]))
    rounded = mistake("rounded-output").effect(Setup(dataset, Protocol())).dataset.detections
    assert rounded.score.tolist() == [float(f"{x:.3f}") for x in dataset.detections.score]
    assert rounded.box[:, 0].tolist() == [float(f"{x:.1f}") for x in dataset.detections.box[:, 0]]


def test_an_undetected_class_leaves_the_mean_even_where_empty_classes_score_zero():
    entry, darknet = mistake("skips-undetected-classes"), get_protocol("darknet")
    variant = Variant("darknet", darknet, (("classes", ("1", "2")),), (entry,))
    assert run(entry.scene.dataset(), variant).metrics["AP"] == 1


def test_pooled_images_give_the_number_of_the_tutorials(data):
    dataset = load(data / "cartucho-85/ground-truth", data / "cartucho-85/detection-results")
    variant = Variant("tutorial", get_protocol("tutorial"), mistakes=(mistake("pools-images"),))
    # From a run of such a tutorial's code.
    assert run(dataset, variant).metrics["AP"] == pytest.approx(0.331113, abs=5e-7)


def test_single_changes_are_valid_and_reach_every_value_that_the_data_can_tell():
    coco = get_protocol("coco")
    changes = single_changes(coco, lambda what: True)
    assert all(Variant("coco", coco, (change,)).protocol != coco for change in changes)
    assert {("matching", "best"), ("verified_only", True)} <= set(changes)
    of_boxes = dict(single_changes(coco))
    assert "matching" in of_boxes
    assert not {"shape", "verified_only", "polygon_overlap", "detection_size"} & set(of_boxes)
