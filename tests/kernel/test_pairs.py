"""Finding pairs: blocks and pruning change what is computed, never what is found."""

import random

import numpy as np
import pytest

from refmap.conventions import Protocol
from refmap.kernel import pairs
from tests.kernel.support import BOX
from tests.scenes import scene


@pytest.mark.clause("dataset.groups")
@pytest.mark.parametrize("at_once", [1, 7, 50, 10**6])
def test_blocks_hold_each_pair_of_a_group_once_and_stay_small(monkeypatch, at_once):
    monkeypatch.setattr(pairs, "PAIRS_AT_ONCE", at_once)
    labels, found = [i % 3 for i in range(30)], [2, 0, 0, 3, 1, 2, 1, 0, 3, 1, 2]
    dataset = scene(([[*BOX, k] for k in labels], [[*BOX, k, 1] for k in found]))
    blocks = list(pairs.neighbours(dataset, np.arange(1, 11), False, Protocol()))
    met = sorted(pair for block in blocks for pair in zip(*block, strict=True))
    assert met == [(d, t) for d in range(1, 11) for t in range(30) if found[d] == labels[t]]
    # A detection's ten pairs are never split, so they may overfill a block.
    assert max(len(truths) for _, truths in blocks) < at_once + 10
    assert len(blocks) <= len(met) // at_once + 1


@pytest.mark.clause("matching.candidates")
@pytest.mark.parametrize("pixel_inclusive", [False, True])
@pytest.mark.parametrize("outlier", [0, -1e15, 1e15])
def test_pruning_loses_no_pair_that_overlaps(pixel_inclusive, outlier):
    chance, protocol = random.Random(0), Protocol(pixel_inclusive=pixel_inclusive)

    def box():
        x, y, w, h = (chance.randrange(most) / 2 for most in (60, 60, 9, 9))
        return [x, y, x + w, y + h]

    truths = [[outlier, 0, outlier + 1, 1], *(box() for _ in range(200))]
    dataset, rows = scene((truths, [[*box(), 0, 1] for _ in range(200)])), np.arange(200)
    every = pairs.find_pairs(dataset, rows, 0, protocol)
    near = pairs.find_pairs(dataset, rows, 1e-300, protocol)
    assert len(every.truth) == 201 * 200
    assert set(zip(*near, strict=True)) == set(zip(*every.at(every.overlap > 0), strict=True))


def test_boxes_that_lie_apart_are_not_compared():
    lattice = [[x, y, x + 5, y + 5] for x in range(0, 300, 10) for y in range(0, 300, 10)]
    dataset = scene((lattice, [[*box, 0, 1] for box in lattice]))
    blocks = pairs.neighbours(dataset, np.arange(900), True, Protocol())
    assert sum(len(truths) for _, truths in blocks) == 900
