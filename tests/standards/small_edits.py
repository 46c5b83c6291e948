"""Every change of one field of a scene in which one object is found."""

from itertools import product
from math import inf, nan

ABSENT = object()
BOX = [4, 6, 100, 30]  # its area is medium, unlike the sum of its sides or the square of either


def boxes_with(values, places):
    return [[*BOX[:k], value, *BOX[k + 1 :]] for k, value in product(places, values)]


# The values that are read, and those that are refused, each with words of the message.
OF_BOTH = {
    "category_id": [1.0, 2],
    "bbox": [*boxes_with([0, 0.5], range(4)), *boxes_with([-1], [0, 1])],
}
FLAGS = [ABSENT, True]
READ = {
    "annotation": OF_BOTH | {"area": [ABSENT, 0], "iscrowd": FLAGS, "difficult": FLAGS},
    "result": OF_BOTH | {"category_id": [1.0, 2, 3], "score": [0, -2, 50]},
}
REFUSED_IN_BOTH = [
    ("image_id", [2], "lists no image"),
    ("bbox", boxes_with([nan, inf], range(4)), "not finite"),
    ("bbox", boxes_with([-0.5], [2, 3]), "negative"),
]
REFUSED = {
    "annotation": REFUSED_IN_BOTH,
    "result": [*REFUSED_IN_BOTH, ("image_id", ["1"], "no image"), ("score", [nan], "not finite")],
}
NO_FLAG = ["1", 2, -1], "not the number 0 or 1"
REFUSED_BY = {
    "voc": [("difficult", *NO_FLAG)],
    "coco": [("iscrowd", *NO_FLAG), ("area", [nan], "not finite"), ("area", [-0.5], "negative")],
}
THRESHOLDS_READ, THRESHOLDS_REFUSED = [0.01, 1], [0, -0.5, 1.5, 50]


def edited(which, key, value):
    """The documents in which the annotation or the result has this value, or lacks the key."""
    record = {"image_id": 1, "category_id": 1, "bbox": BOX}
    records = {
        "annotation": record | {"id": 1, "area": 3000, "iscrowd": 0, "difficult": 0},
        "result": record | {"score": 0.9},
    }
    records[which][key] = value
    if value is ABSENT:
        del records[which][key]
    truth = {
        "images": [{"id": 1}],
        "categories": [{"id": 1}, {"id": 2}],
        "annotations": [records["annotation"]],
    }
    last_miss = record | {"bbox": [200, 200, 5, 5], "score": -9}  # its class is always listed
    return truth, [records["result"], last_miss]


def readable():
    """Yield the documents of each edit that has an answer."""
    for which, fields in READ.items():
        for key, values in fields.items():
            yield from (edited(which, key, value) for value in values)


def refused(standard):
    """Yield the documents of each edit that a standard refuses, with words of its message."""
    own = REFUSED | {"annotation": REFUSED["annotation"] + REFUSED_BY[standard]}
    for which, rows in own.items():
        for key, values, message in rows:
            yield from ((edited(which, key, value), message) for value in values)
