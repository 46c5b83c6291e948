"""Seeded damage to run lengths, polygons and keypoints."""

import json
import math
from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from refmap import InputError, evaluate, from_coco, get_protocol, load, reference
from tests.shapes import documents

SOUND = [
    ("coco-segm", {"segmentation": {"size": [5, 6], "counts": "632O1O:"}}),
    ("coco-segm", {"segmentation": {"size": [5, 6], "counts": [6, 3, 2, 2, 3, 1, 13]}}),
    ("coco-segm", {"segmentation": [[1, 1, 5, 1, 1, 4], [0, 0, 2, 0, 2, 2, 0, 2]]}),
    ("coco-keypoints", {"keypoints": [1, 1, 2, 5, 4, 1], "num_keypoints": 2}),
    ("dota", {"polygon": [2, 0, 4, 2, 2, 4, 0, 2]}),
    ("ultralytics-obb", {"polygon": [2, 0, 4, 2, 2, 4, 0, 2]}),
]
NUMBERS = [
    0,
    1,
    -1,
    3,
    0.5,
    30,
    -300,
    1e-300,
    2**31,
    1e18,
    -1e18,
    1e308,
    10**400,
    math.nan,
    math.inf,
]
OTHERS = [None, True, "", "7", [], [[]], [[[]]], {}, {"size": [5, 6]}, [None], "\ud800"]


def damaged(value, chance):
    """The value with one part replaced, dropped or repeated."""
    if not isinstance(value, dict | list | str) or not value or chance.random() < 0.1:
        return chance.choice(NUMBERS if chance.random() < 0.7 else OTHERS)
    if isinstance(value, dict):
        key = chance.choice(list(value))
        return value | {key: damaged(value[key], chance)}
    at = chance.randrange(len(value))
    other = (
        chr(chance.randrange(40, 120)) if isinstance(value, str) else [damaged(value[at], chance)]
    )
    part = chance.choice([other] * 4 + [value[:0], value[at : at + 1] * 9])
    return value[:at] + part + value[at + 1 :]


def outcomes(seeds, folder):
    """How many were scored and how many refused. Anything else raises."""
    counts, paths = Counter(), (folder / "t.json", folder / "d.json")
    for seed in seeds:
        chance = Random(seed)
        name, sound = chance.choice(SOUND)
        protocol = replace(get_protocol(name), sigmas=(0.1, 0.1), thresholds=(0.5,))
        lists = [[sound], [sound]]
        box = chance.choice([{}, {"bbox": [1, 1, 4, 3]}])
        for records in chance.sample(lists, chance.choice([1, 1, 2])):
            records.insert(
                chance.randint(0, 1),
                box
                | {k: damaged(v, chance) if chance.random() < 0.9 else v for k, v in sound.items()},
            )
        scene = documents(*lists, 5, 6)
        for path, document in zip(paths, scene, strict=True):
            path.write_text(json.dumps(document))
        try:
            metrics = evaluate(load(*paths) if seed % 2 else from_coco(*scene), protocol).metrics
        except InputError as error:
            assert "\n" not in str(error), seed  # noqa: PT017
            counts["refused"] += 1
        else:
            assert metrics == pytest.approx(reference.evaluate(*scene, protocol), abs=1e-12), seed
            counts["scored"] += 1
    return counts
