"""The arrays that a drop-in for pycocotools must give, under its default ``params`` and others."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from refmap.analysis.variants.variant import Variant, run
from refmap.conventions import Protocol, SizeRange
from refmap.kernel.average import levels_of, sampled
from refmap.kernel.curve import Curve, hits, positives, precision_envelope, precision_recall
from refmap.kernel.dataset import Float64s
from refmap.kernel.evaluate import area_suffix, metrics_of
from refmap.kernel.ranking import by_class
from refmap.oracle.adapters.drop_in import has_summary
from refmap.oracle.scenes.scene import Record, Scene

Trial: TypeAlias = tuple[str, Callable[[Scene], Record]]  # a clause, and params that bear on it

ALL_SIZES = [0, 1e10]


def _some_ids(table: str, scene: Scene) -> list[object]:
    """Pick every other image or class id of a scene, in falling order, as a subset to evaluate.

    pycocotools sorts the ids that it is given, so a drop-in must do so too.
    """
    return scene.ids(table)[::-2]


def _ranges(**ends: list[float]) -> Record:
    """pycocotools' params for these named ranges of area, after the range of all areas."""
    return {"areaRng": [ALL_SIZES, *ends.values()], "areaRngLbl": ["all", *ends]}


TRIALS: list[Trial] = [
    ("matching.threshold", lambda scene: {"iouThrs": [0.5]}),
    ("matching.threshold", lambda scene: {"iouThrs": [0.1, 0.25, 0.5, 1.0]}),
    ("matching.threshold", lambda scene: {"iouThrs": [n / 40 for n in range(5, 40)]}),
    ("average.101-point", lambda scene: {"recThrs": np.linspace(0, 1, 11).tolist()}),
    ("ranking.caps", lambda scene: {"maxDets": [2]}),
    ("ranking.caps", lambda scene: {"maxDets": [1, 3, 300]}),
    ("ranking.caps", lambda scene: {"maxDets": [1000, 100, 10, 1]}),
    ("matching.out-of-range", lambda scene: _ranges(tiny=[0, 100], rest=[100, 1e10])),
    (
        "matching.out-of-range",
        lambda scene: _ranges(a=[0, 64], b=[64, 400], c=[256, 2500], d=[1600, 1e5]),
    ),
    # A distributed sampler pads its list of images with repeats.
    ("dataset.subset", lambda scene: {"imgIds": 2 * _some_ids("images", scene)}),
    ("dataset.subset", lambda scene: {"catIds": _some_ids("categories", scene)}),
    ("dataset.class-agnostic", lambda scene: {"useCats": 0}),
    # As in a training loop, or a loop over classes: one object is run, changed and run again.
    ("dataset.subset", lambda scene: {"second-run": True, "imgIds": _some_ids("images", scene)}),
]
ODD_TRIALS: list[Trial] = [
    ("dataset.subset", lambda scene: {"catIds": 2 * _some_ids("categories", scene)}),
]


def scene_for_trials(like: Scene) -> Scene:
    """Build a scene on which pycocotools' ``params`` matter, to test a drop-in under other values.

    It has equal scores across images, unequal classes, and an IoU that is just short of 1.
    """
    images = classes = (1, 2, 3)
    truths: list[Record] = []
    found: list[Record] = []
    for image, category in itertools.product(images, classes):
        place = {"image_id": image, "category_id": category}
        truths.append(
            {"id": len(truths) + 1, **place, "bbox": [10, 10, 40, 40], "area": 1600, "iscrowd": 0}
        )
        box = [10, 10, 40, 40.000000001] if image <= category else [90, 10, 40, 40]
        found += [
            {**place, "bbox": box, "score": 0.5},
            {**place, "bbox": [0, 60, 9, 9], "score": image / 4},
        ]
    return like.changed(
        images=[{"id": n, "file_name": f"{n}.jpg", "width": 640, "height": 480} for n in images],
        categories=[{"id": n, "name": f"class {n}"} for n in classes],
        annotations=truths,
        detections=found,
    )


def expected_cells(scene: Scene, params: Record, variant: Variant) -> dict[str, Float64s]:
    """Compute pycocotools' ``precision[T, R, K, A, M]`` and ``recall[T, K, A, M]`` for a scene.

    Cells without an object are -1. ``stats`` is added if ``summarize()`` provides for the params.
    """
    protocol = replace(_with_params(variant.protocol, params), **_subset(scene, params))
    result = run(scene.dataset(), replace(variant, base=protocol, changes=()))
    levels, ranking = np.array(params.get("recThrs", levels_of(protocol)), float), result.ranking
    ranges, ranked = [None, *protocol.size_ranges], by_class(ranking, result.dataset)
    shape = len(protocol.thresholds), len(ranked), len(ranges), len(protocol.caps)
    recall, precision = np.full(shape, -1.0), np.full((*shape, len(levels)), -1.0)
    capped = [[rows[ranking.place[rows] < cap] for cap in protocol.caps] for rows in ranked]
    known: dict[tuple[bytes, int], tuple[float, Float64s]] = {}  # most cells repeat a curve
    for t, a in np.ndindex(shape[0], shape[2]):
        matches = result.matches[area_suffix(ranges[a]), protocol.thresholds[t]]
        to_find = positives(matches, result.dataset)
        for k in np.flatnonzero(to_find):
            for m, rows in enumerate(capped[k]):
                hit = hits(matches, rows)
                if (key := (hit.tobytes(), int(to_find[k]))) not in known:
                    known[key] = _recall_and_precisions(
                        precision_recall(hit, key[1], protocol), levels, protocol
                    )
                recall[t, k, a, m], precision[t, k, a, m] = known[key]
    arrays = {"precision": np.moveaxis(precision, -1, 1), "recall": recall}
    if has_summary(params, params.get("iouType", "bbox")):
        metrics = result.metrics | ({"AP": None} if "maxDets" in params else {})
        stats = map(metrics.get, _stats_names(protocol))
        arrays["stats"] = np.array([-1 if value is None else value for value in stats], float)
    return arrays


def _stats_names(protocol: Protocol) -> list[str]:
    """Name the numbers in pycocotools' ``stats``, under a protocol's max detections."""
    return list(metrics_of(replace(protocol, thresholds=(0.5, 0.75))))


def _recall_and_precisions(
    curve: Curve, levels: Float64s, protocol: Protocol
) -> tuple[float, Float64s]:
    """Return a curve's last recall, and its interpolated precision at each recall level."""
    if not len(curve.recall):
        return 0, levels * 0
    envelope = Curve(curve.recall, precision_envelope(curve.precision))
    return curve.recall[-1], sampled(envelope, levels, protocol).astype(float)


def _with_params(protocol: Protocol, params: Record) -> Protocol:
    """Return the protocol with the conventions that some of pycocotools' ``params`` stand for."""
    if "iouThrs" in params:
        protocol = replace(protocol, thresholds=params["iouThrs"], threshold_grid="decimal")
    if "maxDets" in params:
        protocol = replace(protocol, caps=tuple(sorted(params["maxDets"])))
    if "areaRng" in params:
        named = zip(params["areaRngLbl"][1:], params["areaRng"][1:], strict=True)
        protocol = replace(protocol, size_ranges=tuple(SizeRange(n, *ends) for n, ends in named))
    return replace(protocol, class_agnostic=True) if params.get("useCats") == 0 else protocol


def _subset(scene: Scene, params: Record) -> dict[str, Any]:
    """Translate pycocotools' ``imgIds`` and ``catIds`` into a protocol's images and classes."""
    chosen = {}
    for name, table, convention in (
        ("imgIds", "images", "images"),
        ("catIds", "categories", "classes"),
    ):
        if name in params:
            names = zip(scene.ids(table), getattr(scene.dataset(), convention), strict=True)
            chosen[convention] = tuple(known for number, known in names if number in params[name])
    return chosen


def describe_cell(index: tuple[int, ...], scene: Scene, params: Record, base: Protocol) -> str:
    """Say which threshold, class, area range and maxDets a cell of pycocotools' arrays is for."""
    protocol = _with_params(base, params)
    if len(index) == 1:
        return _stats_names(protocol)[index[0]]
    t, *level, k, a, m = index
    ids = sorted(set(params.get("catIds", scene.ids("categories"))))
    levels = params.get("recThrs", levels_of(protocol))
    words = [
        f"IoU {protocol.thresholds[t]:g}",
        *(f"recall {float(levels[r]):g}" for r in level),
        "all classes as one" if protocol.class_agnostic else f"category {ids[k]}",
        f"size range {protocol.size_ranges[a - 1].name}" if a else "all sizes",
        f"maxDets {protocol.caps[m]}",
    ]
    return ", ".join(words)
