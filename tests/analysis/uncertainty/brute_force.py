"""A metric under every order of equal scores, and every rounding, by the kernel alone."""

import random
from dataclasses import replace
from itertools import chain, permutations, product

import numpy as np

from refmap.analysis.uncertainty.firmness import firmness
from refmap.kernel import matching
from refmap.kernel.dataset import take
from refmap.kernel.evaluate import Stages, evaluate, in_scope
from refmap.kernel.matching import Outcome
from refmap.kernel.pairs import find_pairs
from tests.analysis.any_evaluation import with_shapes
from tests.analysis.uncertainty.tied_scenes import tied_scene

REMOVED = Outcome.CAPPED, Outcome.DELETED, Outcome.UNVERIFIED


def over_every_order(dataset, protocol, metric):
    """Under `score_tie="input"`, the order of the rows is the order of equal scores."""
    found, levels = dataset.detections, {}
    label = found.label * (
        protocol.image_cap is None
    )  # that cap sets the classes against each other
    for row, key in enumerate(zip(label, found.score, strict=True)):
        levels.setdefault(key, []).append(row)
    by_input = replace(protocol, score_tie="input")
    for choice in product(*map(permutations, levels.values())):
        shuffled = replace(dataset, detections=take(found, np.array(list(chain(*choice)))))
        yield evaluate(shuffled, by_input, only=[metric]).metrics[metric]


def over_every_rounding(dataset, protocol, metric):
    """The boxes are whole numbers, so an overlap is on a threshold or at least 1e-3 from it."""
    every = find_pairs(dataset, np.arange(len(dataset.detections)), 0.01, protocol)
    on_threshold = [
        (d, t)
        for d, t, overlap in zip(*every, strict=True)
        if any(abs(overlap - at) < 1e-4 for at in protocol.thresholds)
    ]
    ranking, lowest = Stages().rank(dataset, protocol), min(matching.thresholds(protocol).values())
    for choice in product([False, True], repeat=len(on_threshold)):
        passes = dict(zip(on_threshold, choice, strict=True))

        def match(_, threshold, roles, protocol, passes=passes):
            pairs = matching.by_preference(every, ranking, roles, protocol)
            pairs = pairs.at(~np.isin(roles.unmatched[pairs.detection], REMOVED))
            if protocol.match_once and threshold != lowest:
                pairs = pairs.at(
                    match(_, lowest, roles, protocol).truth[pairs.detection] == pairs.truth
                )
            kept = [
                passes[d, t] if abs(overlap - threshold) < 1e-4 else overlap > threshold
                for d, t, overlap in zip(*pairs, strict=True)
            ]
            return matching.match(pairs.at(np.array(kept, dtype=bool)), 0, roles, protocol)

        yield evaluate(dataset, protocol, only=[metric], stages=Stages(match=match)).metrics[metric]


def check_against_brute_force(kind, protocol, metric, seeds, **size):
    """Hold each range to its statement, and count the scenes whose value moves."""
    brute_force = {"ties": over_every_order, "rounding": over_every_rounding}[kind]
    moving = 0
    for seed in seeds:
        dataset = with_shapes(tied_scene(random.Random(seed), **size), protocol.shape)
        found = getattr(firmness(dataset, protocol, metric=metric, resamples=0), kind)
        if found is None or found.count > 7:
            continue
        scoped, whole = in_scope(dataset, protocol), replace(protocol, classes=None)
        values = np.array(list(brute_force(scoped, whole, metric)), dtype=float)
        assert found.low - 1e-12 <= values.min(), seed
        assert values.max() <= found.high + 1e-12, seed
        for reached in found.reached_low, found.reached_high:
            assert np.abs(values - float(reached)).min() < 1e-12, seed
        assert found.low <= found.reached_low <= found.reached_high <= found.high, seed
        moving += np.ptp(values) > 1e-9
    return moving
