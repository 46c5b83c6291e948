"""Hold both engines to pycocotools, lvis and shapely on masks, keypoints and polygons."""

import contextlib
import copy
import io
import math
from dataclasses import replace
from random import Random
from unittest import mock

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from refmap import from_coco, get_protocol
from refmap.formats.shapes.masks import read_masks
from refmap.kernel.evaluate import evaluate
from refmap.kernel.pairs import overlap_function
from refmap.reference import coco, masks
from refmap.reference.evaluation import evaluate_dataset
from refmap.reference.overlap import overlap
from tests.peers.shape_scenes import RINGS, bitmap_of, lvis_scene, mask_scene, pose_scene, ring
from tests.shapes import overlaps, pixels_of

TOLERANCE = 1e-12
TASKS = {"segm": ("coco-segm", mask_scene), "keypoints": ("coco-keypoints", pose_scene)}


def close(ours, theirs):
    ours = [-1 if value is None else value for value in ours]
    return len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=0, atol=TOLERANCE)


def run_pycocotools(truth, results, task):
    with contextlib.redirect_stdout(io.StringIO()):
        true = COCO()
        true.dataset = copy.deepcopy(truth)
        true.createIndex()
        peer = COCOeval(true, true.loadRes(copy.deepcopy(results)), task)
        peer.evaluate()
        peer.accumulate()
        peer.summarize()
    return peer


def peer_overlaps(peer):
    """Rows of detections and of truths, and pycocotools' overlap for each such pair."""
    pairs = [
        (found["id"] - 1, true["id"] - 1, value)
        for group, table in peer.ious.items()
        for found, row in zip(
            sorted(peer._dts[group], key=lambda d: -d["score"]), table, strict=False
        )
        for true, value in zip(peer._gts[group], row, strict=True)
    ]
    detections, truths, values = np.reshape(pairs, (-1, 3)).T
    return detections.astype(int), truths.astype(int), values


def differences(task, number, **changes):
    """Which of the overlaps and metrics of each engine are not those of pycocotools."""
    name, scene = TASKS[task]
    (truth, results), protocol = scene(number), replace(get_protocol(name), **changes)
    peer = run_pycocotools(truth, results, task)
    detections, truths, values = peer_overlaps(peer)
    dataset, plain = from_coco(truth, results), coco.read_dataset(truth, results, protocol)
    crowd = dataset.truths.crowd[truths]
    pairs = zip(detections, truths, crowd, strict=True)
    compared = {
        "kernel": (evaluate(dataset, protocol).metrics.values(), peer.stats),
        "reference": (evaluate_dataset(plain, protocol).metrics.values(), peer.stats),
        "kernel's overlaps": (
            overlap_function(dataset, protocol)(detections, truths, crowd),
            values,
        ),
        "reference's overlaps": (
            [overlap(plain.detections[d], plain.truths[t], c, protocol) for d, t, c in pairs],
            values,
        ),
    }
    return [what for what, (ours, theirs) in compared.items() if not close(ours, theirs)]


def lvis_differences(number, **changes):
    """Likewise against lvis. Scenes with boxes take turns as boxes and as masks."""
    from lvis import LVIS, LVISEval, LVISResults

    truth, results = lvis_scene(number)
    as_boxes = "bbox" in results[0] and number // 8 % 3 > 0
    with mock.patch.object(LVIS, "_load_json", side_effect=copy.deepcopy([truth, results])):
        true = LVIS("truth")
        peer = LVISEval(true, LVISResults(true, "results"), "bbox" if as_boxes else "segm")
    with mock.patch.object(np, "float", float, create=True):  # NumPy 1.24 removed it
        peer.run()
    protocol = replace(get_protocol("lvis" if as_boxes else "lvis-segm"), **changes)
    engines = {
        "kernel": evaluate(from_coco(truth, results), protocol),
        "reference": evaluate_dataset(coco.read_dataset(truth, results, protocol), protocol),
    }
    theirs = list(peer.results.values())
    return [name for name, ours in engines.items() if not close(ours.metrics.values(), theirs)]


def wrong_rasters(numbers):
    """The generated polygons on which an engine's pixels are not those of pycocotools."""
    cases = {}
    for number in numbers:
        chance = Random(number)
        size = [chance.choice([1, 2, 7, 30, 100]) for _ in range(2)]
        kinds = [RINGS[number % len(RINGS)]] * chance.choice([1, 1, 1, 2, 3])
        cases[number] = [ring(kind, chance, *size) for kind in kinds], size
    drawn = read_masks(*zip(*cases.values(), strict=True), where=str)
    wrong = []
    for row, (number, (rings, size)) in enumerate(cases.items()):
        expected = bitmap_of(rings, *size)
        ours = drawn.bitmap(row), pixels_of(masks.from_rings(rings, *size))
        wrong += [number] * (not all(np.array_equal(one, expected) for one in ours))
    return wrong


def quadrilateral(chance):
    """Convex or concave, in either direction and from any corner; often with whole coordinates."""
    angles = [(k + chance.uniform(0.05, 0.95)) * math.pi / 2 for k in range(4)]
    x, y, digits = chance.uniform(0, 20), chance.uniform(0, 20), chance.choice([0, 0, 1, 9])
    corners = [
        [round(x + r * math.cos(a), digits), round(y + r * math.sin(a), digits)]
        for a in angles
        for r in [chance.choice([3, 10, 20])]
    ]
    start = chance.randrange(4)
    return (corners[start:] + corners[:start])[:: chance.choice([1, -1])]


def largest_gap_from_shapely(count, engine, arithmetic="float64"):
    """Over this many pairs of quadrilaterals that do not cross themselves."""
    from shapely import Polygon

    chance, pairs = Random(0), []
    while len(pairs) < count:
        pair = quadrilateral(chance), quadrilateral(chance)
        pairs += [pair] * all(Polygon(corners).is_valid for corners in pair)
    shapes = [[Polygon(corners) for corners in pair] for pair in pairs]
    theirs = [a.intersection(b).area / a.union(b).area for a, b in shapes]
    records = [[{"polygon": np.ravel(corners).tolist()} for corners in pair] for pair in pairs]
    images = (records[first : first + 2000] for first in range(0, count, 2000))  # each has a limit
    ours = [iou for each in images for iou in overlaps(engine, "dota", each, arithmetic=arithmetic)]
    return np.abs(np.array(ours, dtype=float) - theirs).max()
