"""The catalogue. Each value under a mistake was worked out on paper."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import refmap
from refmap.analysis.variants.mistake_effects import Setup
from refmap.analysis.variants.mistakes import MISTAKES, mistake, mistake_labelled
from refmap.analysis.variants.variant import Variant, run, single_changes
from refmap.conventions import Protocol
from refmap.formats.load import load
from refmap.lookup import get_protocol
from refmap.oracle.conformance.vectors import load_vectors
from tests.scenes import scene

each_mistake = pytest.mark.parametrize("entry", MISTAKES, ids=lambda entry: entry.label)


# On a vector, the value without the mistake is the vector's own. With it:
# 51/101 is one of two objects found first, and half of that if a false positive leads.
ON_VECTORS = [
    ("annotation-id-zero", "coco-annotation-id-zero", "AP", 51 / 101 / 2),
    ("duplicate-annotation-ids", "coco-duplicate-annotation-ids", "AP", 51 / 101 / 2),
    ("skips-images-without-detections", "coco-image-without-detections", "AP", 1),
    ("skips-images-without-truth", "coco-image-without-truth", "AP", 1),
    ("skips-undetected-classes", "coco-undetected-class", "AP", 1),
    ("counts-difficult", "voc2012-difficult-missed", "AP", 1 / 2),
    ("deletes-difficult", "voc2012-difficult-competes", "AP", 1),
    ("counts-crowds", "coco-crowd-missed", "AP", 51 / 101),
    ("deletes-crowds", "coco-crowd-absorbs", "AP", 1 / 3),
    ("area-from-box", "coco-stated-area", "APs", None),
    ("cap-per-image", "coco-cap-per-class", "AR1", 1 / 4),
    ("score-cut-off (below 0.001)", "coco-low-score", "AP", 0),
    ("rounded-output", "coco-close-scores", "AP", 1 / 2),
    ("corners-as-sizes (detections)", "coco-perfect", "AP", 0),
    ("corners-as-sizes (truths)", "coco-perfect", "AP", 0),
    ("corners-as-sizes (both)", "voc2012-far-neighbours", "AP", 1),
    ("class-off-by-one (+1)", "coco-perfect", "AP", 0),
    ("class-off-by-one (-1)", "coco-perfect", "AP", 0),
    ("unsorted-detections (matching)", "coco-matched-by-score", "AP", 1 / 2),
    ("unsorted-detections (ranking)", "coco-ranked-by-score", "AP", 1 / 2),
    ("unsorted-detections (both)", "coco-ranked-by-score", "AP", 1 / 2),
    ("unclamped-intersection", "coco-diagonal-neighbours", "AP", 1),
    ("pools-images", "coco-another-image", "AP", 1),
    ("drops-zero-scores", "custom-score-of-zero", "AP", 0),
    ("zero-area-from-box", "custom-stated-area-of-zero", "APm", 1),
    ("disjoint-without-pixel (gap)", "custom-joined-by-the-pixel", "AP", 0),
    ("disjoint-without-pixel (gap or touch)", "voc2012-zero-area", "AP", 0),
    ("clips-detections (at 0)", "custom-outside-the-image", "AP", 0),
    ("union-floor", "custom-minute-boxes", "AP", 0),
    ("float64-thresholds", "custom-float32-iou-on-threshold", "AP", 0),
    ("difficult-in-recall", "voc2012-difficult-missed", "AP", 1 / 2),
    # The level 1/2 reads the envelope after the miss, which is 2/3, and not 1.
    ("last-point-of-level", "coco-duplicate", "AP", (50 + 51 * 2 / 3) / 101),
    ("averages-minus-one", "coco-class-without-truth", "AP", (1 - 1) / 2),
]
VECTORS = {vector.name: vector for vector in load_vectors()}


@pytest.mark.parametrize(("label", "name", "metric", "wrong"), ON_VECTORS)
def test_a_protocol_that_lists_a_mistake_makes_it(label, name, metric, wrong):
    dataset, protocol = VECTORS[name].scene.dataset(), VECTORS[name].protocol
    result = refmap.evaluate(dataset, replace(protocol, mistakes=(label,)))
    assert result.metrics[metric] == pytest.approx(wrong, abs=1e-12)
    assert refmap.evaluate(dataset, protocol).metrics[metric] != pytest.approx(wrong)
    assert result.protocol.mistakes == (label,)


def test_every_mistake_has_a_worked_value_and_is_found_by_its_label():
    assert {mistake_labelled(row[0]).name for row in ON_VECTORS} == {m.name for m in MISTAKES}
    assert [mistake_labelled(entry.label) for entry in MISTAKES] == list(MISTAKES)
    with pytest.raises(refmap.InputError, match="not in the catalogue"):
        mistake_labelled("pools-pictures")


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
    variant = Variant("darknet", darknet, (("classes", ("0", "1")),), (entry,))
    dataset = scene(([[0, 0, 9, 9, 0], [20, 0, 29, 9, 1]], [[0, 0, 9, 9, 0, 0.9]]))
    assert run(dataset, variant).metrics["AP"] == 1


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
