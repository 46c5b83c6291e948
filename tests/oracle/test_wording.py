"""The opening sentence says no more than the findings show."""

from types import SimpleNamespace

import pytest

from refmap.analysis.variants.variant import Variant
from refmap.oracle.wording import summary
from refmap.protocols import COCO


@pytest.mark.parametrize(
    ("effects", "words"),
    [
        ([0.0], "has an unnamed difference that did not change mAP on a full data set"),
        ([None], "differs in a way that no known convention explains"),
        ([0.0, 0.01], "differs in 2 ways that no known convention explains"),
    ],
)
def test_an_unexplained_difference_gets_mild_words_only_if_it_has_no_effect(effects, words):
    fields = {"causes": ("unexplained-sizes",), "kind": "unexplained", "group": "main"}
    findings = [SimpleNamespace(effect=each, negligible=False, **fields) for each in effects]
    sentence = summary(Variant("coco", COCO), findings)
    assert sentence == f"This computes COCO mAP, except that it {words}."
