"""Run pycocotools with a protocol's parameters, and hold the kernel to its numbers and arrays."""

import contextlib
import copy
import io
from dataclasses import replace
from random import Random

import numpy as np
from pycocotools.coco import COCO as Annotations
from pycocotools.cocoeval import COCOeval

from refmap.kernel import average
from refmap.kernel.curve import Curve, precision_envelope
from refmap.kernel.evaluate import area_suffix, evaluate, metrics_of
from refmap.oracle.scenes.generate import GENERATORS, draw
from refmap.protocols import COCO
from tests.kernel.drawn import stirred, with_subsets

TOLERANCE = 1e-12
UNDEFINED = -1
# The other odd aims meet faults of pycocotools: id 0, repeated ids and an empty result list.
ITS_AIMS = [*GENERATORS, "zero-area", "string-ids", "no-truths"]
PARAMETERS = {
    "thresholds": [(0.3,), (0.1, 0.5, 0.75), (0.5, 0.9, 1.0), (1.0,)],
    "caps": [(1,), (2, 3), (1, 5, 20), (10, 100, 300)],
    "size_ranges": [(), [("a", 0, 12), ("b", 12, 400)], [("a", 100, 2500), ("b", 400, 400)]],
    "class_agnostic": [True],
}


def aimed(number):
    """A scene and its protocol. Aims take turns; of every three rounds, one is stirred, and one is
    stirred and has other parameters."""
    turn, aim = divmod(number, len(ITS_AIMS))
    chance, protocol = Random(number), COCO
    if turn % 3 == 2:
        changes = {c: chance.choice(v) for c, v in PARAMETERS.items() if chance.random() < 0.5}
        grid = "decimal" if "thresholds" in changes else COCO.threshold_grid
        protocol = replace(COCO, threshold_grid=grid, **changes)
    scene = draw(ITS_AIMS[aim], chance, protocol)
    scene = stirred(scene, chance) if turn % 3 else scene
    return scene, with_subsets(protocol, scene, chance) if turn % 3 == 2 else protocol


def set_parameters(parameters, protocol, truth):
    """Only what differs from COCO is set, so that its own defaults are under test too."""
    if protocol.thresholds != COCO.thresholds:
        parameters.iouThrs = np.array(protocol.thresholds)
    if protocol.caps != COCO.caps:
        parameters.maxDets = list(protocol.caps)
    if protocol.size_ranges != COCO.size_ranges:
        parameters.areaRng[1:] = [[low, high] for _, low, high in protocol.size_ranges]
    if protocol.class_agnostic:
        parameters.useCats = 0
    if protocol.images is not None:
        parameters.imgIds = [i for i in parameters.imgIds if str(i) in protocol.images]
    if protocol.classes is not None:
        parameters.catIds = [
            i for i in parameters.catIds if truth.cats[i]["name"] in protocol.classes
        ]


def has_twelve_numbers(protocol):
    """`summarize` looks for COCO's own caps and size ranges."""
    return (protocol.caps, protocol.size_ranges) == (COCO.caps, COCO.size_ranges)


def run_pycocotools(scene, protocol):
    with contextlib.redirect_stdout(io.StringIO()):
        truth = Annotations()
        truth.dataset = copy.deepcopy(scene.truth)
        truth.createIndex()
        peer = COCOeval(truth, truth.loadRes([dict(d) for d in scene.detections]), "bbox")
        set_parameters(peer.params, protocol, truth)
        peer.evaluate()
        peer.accumulate()
        if has_twelve_numbers(protocol):
            peer.summarize()
    return peer


def sampled_precision(curve, protocol):
    levels = average.levels_of(protocol)
    if curve is None or len(curve.recall) == 0:
        return np.full(len(levels), UNDEFINED if curve is None else 0)
    envelope = Curve(curve.recall, precision_envelope(curve.precision))
    return average.sampled(envelope, levels, protocol)


def or_minus_one(value):
    return UNDEFINED if value is None else value


def comparisons(result, peer):
    """What is compared, with the kernel's numbers and with pycocotools'."""
    protocol, classes = result.protocol, result.dataset.classes
    sizes = [None, *protocol.size_ranges]
    if has_twelve_numbers(protocol):
        yield "summary", [or_minus_one(result.metrics.get(m)) for m in metrics_of(COCO)], peer.stats
    for a, size in enumerate(map(area_suffix, sizes)):
        curves = [[result.curve(c, iou=t, size=size) for c in classes] for t in protocol.thresholds]
        ours = [[sampled_precision(curve, protocol) for curve in row] for row in curves]
        yield f"precision {size}", ours, peer.eval["precision"][:, :, :, a, -1].swapaxes(1, 2)
    for name, metric in metrics_of(protocol).items():
        t = [protocol.thresholds.index(threshold) for threshold in metric.thresholds]
        a = sizes.index(metric.size_range)
        m = protocol.caps.index(metric.cap) if metric.cap else -1
        by_level = peer.eval["precision"] if metric.kind == "AP" else peer.eval["recall"][:, None]
        theirs = by_level[t][..., a, m].mean(axis=1)
        ours = [list(map(or_minus_one, row.values())) for row in result.tables[name].values()]
        yield f"{name} by threshold and class", ours, theirs
        defined = theirs[theirs > UNDEFINED]
        yield (
            name,
            or_minus_one(result.metrics[name]),
            defined.mean() if defined.size else UNDEFINED,
        )


def differences(scene, protocol, *, kernel_protocol=None):
    """The names of the comparisons that are out by more than the tolerance."""
    result = evaluate(scene.dataset(), kernel_protocol or protocol)
    return [
        name
        for name, ours, theirs in comparisons(result, run_pycocotools(scene, protocol))
        if np.shape(ours) != np.shape(theirs)
        or not np.all(np.abs(np.subtract(ours, theirs)) <= TOLERANCE)
    ]


def disagreements(numbers):
    """For each of these scenes on which the two differ, where they do."""
    return {number: found for number in numbers if (found := differences(*aimed(number)))}
