"""The catalogue. Each scene's two values were worked out on paper."""

import pickle

import pytest

from refmap.analysis.mistakes import MISTAKES
from refmap.analysis.variants import Variant, run
from refmap.lookup import get_protocol

each_mistake = pytest.mark.parametrize("entry", MISTAKES, ids=lambda entry: entry.label)


@each_mistake
def test_a_mistake_shows_on_its_smallest_scene(entry):
    scene = entry.scene
    base = get_protocol(scene.protocol)
    right, wrong = (
        run(scene.dataset(), Variant(scene.protocol, base, mistakes=made)).metrics[scene.metric]
        for made in [(), (entry,)]
    )
    assert scene.right != scene.wrong
    assert (right, wrong) == pytest.approx((scene.right, scene.wrong), abs=1e-12)


@each_mistake
def test_a_variant_survives_pickling(entry):
    variant = Variant("coco", get_protocol("coco"), (("matching", "best"),), (entry,))
    assert {pickle.loads(pickle.dumps(variant))} == {variant}
