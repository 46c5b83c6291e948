"""How a result shows, copies and stores itself, and the ends of what the kernel takes."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel import pairs
from refmap.kernel.dataset import Dataset, Notice, Truths
from refmap.kernel.evaluate import Stages, evaluate
from refmap.kernel.matching import assign_roles
from refmap.kernel.notebook import total_label
from refmap.kernel.ranking import rank
from refmap.kernel.shapes import run_lengths
from refmap.yolo_facts import YoloFacts
from tests.kernel.support import BOX, ELSEWHERE
from tests.scenes import CROWD, scene

# A miss outranks the hit on the one object, so AP is 1/2.
MISS_THEN_HIT = scene(([BOX], [[*ELSEWHERE, 0, 0.9], [*BOX, 0, 0.8]]))


def test_a_result_shows_its_protocol_and_its_notices_as_text():
    result = evaluate(MISS_THEN_HIT, Protocol(), only=["AP"])
    assert str(result) == "Result(AP=0.5)"
    result = replace(result, protocol_name="mine", notices=(Notice("odd", "a <b>"),))
    assert str(result) == "Result(AP=0.5)\nProtocol mine.\nnotice [odd]: a <b>"
    html = result._repr_html_()
    assert "<th>all</th><td>0.5000</td></tr><tr><th>0</th><td>0.5000</td>" in html
    assert "<p>Protocol mine.</p><p>notice [odd]: a &lt;b&gt;</p>" in html


def test_the_label_of_the_total_is_never_a_name():
    assert total_label(["all", "all images"], "images") == "(all images)"


def test_matches_survive_a_pickle_and_a_change():
    matches = evaluate(MISS_THEN_HIT, Protocol()).matches["", 0.5]
    copied = pickle.loads(pickle.dumps(matches))._replace(counted=np.array([False]))
    assert (copied.truth.tolist(), copied.counted.tolist()) == ([-1, 0], [False])


def test_a_dataset_that_was_pickled_without_the_later_fields_gets_them():
    truths, dataset = object.__new__(Truths), object.__new__(Dataset)
    truths.__setstate__({})
    dataset.__setstate__({})
    assert (truths.shapes, dataset.yolo) == ({}, YoloFacts())


def test_roles_say_which_objects_count():
    dataset, protocol = scene(([BOX, [*BOX, 0, CROWD]], [])), Protocol(crowd="last-resort")
    roles = assign_roles(dataset, rank(dataset, protocol), None, protocol)
    assert roles.counted.tolist() == [True, False]


def test_too_many_pairs_are_refused_with_the_image_that_has_most(monkeypatch):
    monkeypatch.setattr(pairs, "MAX_PAIRS", 4)
    dataset = scene(([BOX], [[*BOX, 0, 0.5]]), ([BOX] * 2, [[*BOX, 0, 0.5]] * 2))
    with pytest.raises(InputError, match=r"limit of 4 pairs .* the most in image '2'"):
        evaluate(dataset, Protocol())


def test_a_pooled_curve_follows_a_given_order_across_classes():
    # By score the miss comes first, and AP is 1/2. In the given order the hit does, and AP is 1.
    dataset = scene(([BOX], [[*ELSEWHERE, 1, 0.9], [*BOX, 0, 0.8]]))
    protocol = Protocol(pooled_curve=True)

    def hit_first(*given):
        return rank(*given)._replace(across_classes=np.array([1, 0]))

    assert evaluate(dataset, protocol).metrics["AP"] == 0.5
    assert evaluate(dataset, protocol, stages=Stages(rank=hit_first)).metrics["AP"] == 1


def test_a_number_with_too_many_digits_gets_a_value_that_no_count_has():
    digits = np.array([*[run_lengths.MORE] * run_lengths.MAX_DIGITS, 1], dtype=np.uint8)
    place = np.array([run_lengths.MAX_DIGITS - 1])
    assert run_lengths._with_lower_digits(np.array([1]), digits, place).tolist() == [2**35]
