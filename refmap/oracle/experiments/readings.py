"""What an evaluator does to a scene: one change that makes the reference answer as it does."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from refmap.analysis.variants.variant import Variant
from refmap.oracle.diagnosis.comparison import Oracle, mean_of
from refmap.oracle.scenes.plainer import NOUNS, best_truths, is_movable
from refmap.oracle.scenes.scene import (
    KEYS,
    Record,
    Scene,
    box_area,
    extent,
    framed,
    with_box,
)
from refmap.oracle.scenes.shapes import is_valid
from refmap.reference.average import mean
from refmap.reference.coco import read_dataset
from refmap.reference.evaluate import evaluate_dataset, metrics_of, table
from refmap.reference.matching import Decision, Outcome
from refmap.reference.selection import remaining_truths

FEW_ROWS, MOST_BOXES, MOST_READINGS = 8, 1500, 3
SCORED: tuple[Outcome, ...] = ("true positive", "false positive")
OUTCOMES: tuple[Outcome, ...] = (*SCORED, "absorbed")


class AsIf(NamedTuple):
    """Words that complete "it answers as if", and the stage that would have to be wrong."""

    words: str
    stage: str
    is_rule: bool = False  # it treats every record alike, and other scenes bear it out


def readings(oracle: Oracle, variant: Variant, scene: Scene, others: Sequence[Scene]) -> list[AsIf]:
    """Each single change under which every value is the evaluator's.

    Where several fit, a further hit that ranks last tells a miss from a detection that is lost.
    """
    if scene.size() > MOST_BOXES:
        return []
    if is_movable(scene):
        rules = [r for r, rule in _rules().items() if _holds(oracle, variant, rule, scene, others)]
        if rules:
            return rules
    rows = _rows_to_try(scene)
    fits = list(_fits(oracle, variant, scene, rows))
    if len(fits) > 1 and is_movable(scene) and scene.truths and scene.detections:
        wider = _with_last_hit(scene)
        if oracle.actual(wider) and oracle.wrong(variant, wider):
            still = list(_fits(oracle, variant, wider, rows))
            fits = [reading for reading in fits if reading in still] or fits
    lost = [f.words.removesuffix(" were left out") for f in fits if f.stage == "selection"]
    return [f for f in fits if not ("were ignored" in f.words and f.words.split(",")[0] in lost)]


def in_words(fits: list[AsIf]) -> list[str]:
    """The readings as a sentence of a trigger. Many readings say nothing."""
    words = ", or as if ".join(reading.words for reading in fits)
    return [f"on this scene it answers as if {words}"] if 0 < len(fits) <= MOST_READINGS else []


def _with_last_hit(scene: Scene) -> Scene:
    last = min(scene.detections, key=lambda found: found["score"])
    box = [int(extent(scene)[2]) + 10, *last["bbox"][1:]]
    new_id = max((t["id"] for t in scene.truths if isinstance(t.get("id"), int)), default=0) + 1
    hit = with_box(last, box)
    truth = {key: hit[key] for key in hit.keys() - {"score"}}
    truth |= {"id": new_id, "area": box_area(hit), "iscrowd": 0, "difficult": 0}
    hit["score"] -= abs(hit["score"]) / 10
    wider = scene.changed(annotations=[*scene.truths, truth], detections=[*scene.detections, hit])
    return framed(wider, 640)


def _rows_to_try(scene: Scene) -> dict[str, list[int]]:
    """Every row of a short list; of a long one, the boxes that meet another, or else the last."""
    best = best_truths(scene) or {}
    met = {"detections": list(best), "annotations": list(dict.fromkeys(best.values()))}
    counts = {name: len(scene.rows(name)) for name in NOUNS}
    return {
        name: list(range(count)) if count <= FEW_ROWS else (met.get(name) or [count - 1])[-3:]
        for name, count in counts.items()
    }


def _fits(
    oracle: Oracle, variant: Variant, scene: Scene, rows: dict[str, list[int]]
) -> Iterator[AsIf]:
    actual, wrong = oracle.actual(scene), oracle.wrong(variant, scene)
    for reading, edited in _edits(scene, rows):
        is_new = edited.documents != scene.documents and is_valid(edited, variant.protocol)
        if is_new and _gives(oracle, variant, scene, edited):
            yield reading
    names = [n for n in dict.fromkeys([*wrong, *actual]) if n == mean_of(n)]
    if not variant.mistakes and set(names) <= set(metrics_of(variant.protocol)) and names:
        told = set()
        for key, reading, value in _other_outcomes(variant, scene, rows["detections"]):
            if key not in told and all(oracle.same(value(name), actual[name]) for name in names):
                told.add(key)
                yield reading


def _edits(scene: Scene, rows: dict[str, list[int]]) -> Iterator[tuple[AsIf, Scene]]:
    for name, noun in NOUNS.items():
        for row in rows[name] if name not in KEYS or len(scene.rows(name)) > 1 else ():
            which = scene.rows(name)[row]["id"] if name in KEYS else row + 1
            words = f"{noun} {which} were left out"
            yield AsIf(words, "selection"), scene.with_row(name, row, None)
    for row in rows["annotations"]:
        truth = scene.truths[row]
        is_crowd = bool(truth.get("iscrowd"))
        words = f"truth {row + 1} were {'no' if is_crowd else 'a'} crowd"
        other = {**truth, "iscrowd": int(not is_crowd)}
        yield AsIf(words, "matching"), scene.with_row("annotations", row, other)
    by_rank = sorted(rows["detections"], key=lambda row: -scene.detections[row]["score"])
    for first, second in itertools.combinations(by_rank, 2):
        yield from _rankings(scene, first, second)
    if len(scene.truths) > 1:
        words = "the truths were listed in reverse"
        yield AsIf(words, "matching"), scene.changed(annotations=scene.truths[::-1])
    for name in KEYS:
        ids = scene.ids(name)
        if len(ids) == 2:
            words = f"the two {'images' if name == 'images' else 'classes'} were one"
            yield AsIf(words, "selection"), scene.renumbered(name, {ids[1]: ids[0]})


def _rankings(scene: Scene, first: int, second: int) -> Iterator[tuple[AsIf, Scene]]:
    one, other = scene.detections[first], scene.detections[second]
    pair = f"detections {min(first, second) + 1} and {max(first, second) + 1}"
    swapped = scene.with_row("detections", first, {**one, "score": other["score"]})
    swapped = swapped.with_row("detections", second, {**other, "score": one["score"]})
    yield AsIf(f"{pair} were ranked the other way", "ranking"), swapped
    for row in (first, second) if one["score"] == other["score"] else ():
        ahead = {**scene.detections[row], "score": one["score"] + (abs(one["score"]) or 1) * 1e-5}
        words = f"the tie of {pair} went the other way"
        yield AsIf(words, "ranking"), scene.with_row("detections", row, ahead)


def _clipped(scene: Scene) -> Scene:
    images = {image["id"]: image for image in scene.rows("images")}

    def clipped(record: Record) -> Record:
        (x, y, w, h), image = record["bbox"], images[record["image_id"]]
        ends = [image.get(side) or math.inf for side in ("width", "height")] * 2
        corners = [x, y, x + w, y + h]
        x1, y1, x2, y2 = inside = [
            min(max(v, 0), end) for v, end in zip(corners, ends, strict=True)
        ]
        return record if inside == corners else {**record, "bbox": [x1, y1, x2 - x1, y2 - y1]}

    return scene.each_box(clipped)


def _held(key: str, change: Callable[[Any], Any], scene: Scene) -> Scene:
    with np.errstate(over="ignore"):
        return scene.each_box(lambda r: {**r, key: change(r[key]).tolist()} if key in r else r)


def _rules() -> dict[AsIf, Callable[[Scene], Scene]]:
    """Ways to misread one field of every record."""
    rules: dict[AsIf, Callable[[Scene], Scene]] = {
        AsIf("the boxes were clipped to the image", "overlap", True): _clipped
    }
    changes: dict[str, Callable[[Any], Any]] = {
        "held in float32": np.float32,
        "held in float16": np.float16,
        "cut to whole numbers": np.trunc,
        **{f"rounded to {n} decimals": partial(np.round, decimals=n) for n in range(7)},
    }
    fields = [("bbox", "coordinates", "overlap"), ("score", "scores", "ranking")]
    for key, noun, stage in [*fields, ("area", "stated areas", "matching")]:
        for words, change in changes.items():
            rules[AsIf(f"the {noun} were {words}", stage, True)] = partial(_held, key, change)
    return rules


def _holds(
    oracle: Oracle,
    variant: Variant,
    rule: Callable[[Scene], Scene],
    scene: Scene,
    others: Sequence[Scene],
) -> bool:
    """Whether a rule gives the evaluator's values on a scene, and on most that it changes."""

    def fits(each: Scene) -> bool | None:
        edited = rule(each) if is_movable(each) else each
        if edited.documents == each.documents or not is_valid(edited, variant.protocol):
            return False if oracle.wrong(variant, each) else None
        return _gives(oracle, variant, each, edited)

    if not fits(scene):
        return False
    verdicts = list(itertools.islice((v for v in map(fits, others) if v is not None), 12))
    return sum(verdicts) > max(0.85 * len(verdicts), 2)


def _gives(oracle: Oracle, variant: Variant, scene: Scene, edited: Scene) -> bool:
    """Whether the specification answers the edited scene as the evaluator does the scene."""
    actual = oracle.actual(scene)
    # A wrong value comes first, and nearly always settles it.
    values = (
        oracle.expected(variant, edited, n) for n in (oracle.wrong(variant, scene)[:1], actual)
    )
    return all(oracle.same(v, actual[name]) for some in values for name, v in some.items())


def _other_outcomes(
    variant: Variant, scene: Scene, rows: list[int]
) -> Iterator[tuple[object, AsIf, Callable[[str], float | None]]]:
    """The metrics if one detection had another outcome: wherever it has some one, or at one end."""
    protocol = variant.protocol
    dataset = read_dataset(*scene.declared(), protocol)
    if protocol.class_agnostic or len(protocol.thresholds) > 20:
        return
    right, metrics = evaluate_dataset(dataset, protocol), metrics_of(protocol)
    counted = replace(dataset, truths=remaining_truths(dataset, protocol))
    in_rank = {cell: {d: made[d] for d in right.ranked} for cell, made in right.decisions.items()}

    def value(row: int, cells: list[object], new: Outcome, name: str) -> float | None:
        change = {dataset.detections[row]: Decision(None, new)}
        decisions = {c: made | change if c in cells else made for c, made in in_rank.items()}
        try:
            values = table(metrics[name], counted, decisions, right.places, protocol).values()
        except ZeroDivisionError:  # a recall above 1
            return math.nan
        result = mean(mean(by_threshold.values()) for by_threshold in values)
        return None if result is None else float(result)

    for row, sizes in itertools.product(rows, [None, *protocol.size_ranges]):
        outcomes = {
            cell: made[dataset.detections[row]].outcome
            for cell, made in in_rank.items()
            if sizes in (None, cell[0])
        }
        for old in dict.fromkeys(outcomes.values()):
            own = sorted({at for (_, at), outcome in outcomes.items() if outcome == old})
            ends = [part for n in range(1, len(own)) for part in (own[:n], own[n:])]
            others = [new for new in OUTCOMES if new != old and (old in SCORED or new in SCORED)]
            for new, some in itertools.product(others, [own, *(ends if len(rows) <= 3 else ())]):
                cells: list[object] = [c for c in outcomes if outcomes[c] == old and c[1] in some]
                span = " to ".join(dict.fromkeys(f"{some[n]:g}" for n in (0, -1)))
                where = f" at IoU {span}" if len(some) < len(protocol.thresholds) else ""
                where += f" in the size range {sizes.name}" if sizes else ""
                words = f"detection {row + 1}, {_named(old)}, were {_named(new, 'ignored')}{where}"
                yield (row, old, new), AsIf(words, "matching"), partial(value, row, cells, new)


def _named(outcome: Outcome, absorbed: str = "absorbed by a truth that does not count") -> str:
    others = {"absorbed": absorbed, "out of range": "unmatched and outside a size range"}
    return f"a {outcome}" if outcome in SCORED else others.get(outcome, outcome)
