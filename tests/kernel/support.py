"""Short ways to ask the kernel one question.

The expected values in this folder are the specification's worked examples, or are derived beside
the test.
"""

from dataclasses import replace

import numpy as np
import pytest

from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel import overlap
from refmap.kernel.evaluate import evaluate

BOX = [0, 0, 10, 10]
ELSEWHERE = [500, 500, 510, 510]


def result_of(dataset, base=None, /, **conventions):
    """By default under the plainest protocol: IoU 0.5, best truth, all-point AP, doubles."""
    return evaluate(dataset, replace(base or Protocol(), **conventions))


def exact(dataset, base=None, /, **conventions):
    return result_of(dataset, base, arithmetic="exact", **conventions).metrics


def taken(dataset, base=None, /, **conventions):
    """The truth that each detection takes at IoU 0.5, over all sizes."""
    return result_of(dataset, base, **conventions).matches["", 0.5].truth.tolist()


def rectangle(box, protocol, form="corners"):
    return overlap.rectangles(np.array([box], dtype=float), form, protocol)


def overlap_of(detection, truth, base=None, /, *, crowd=False, form="corners", **conventions):
    protocol = replace(base or Protocol(), **conventions)
    a, b = rectangle(detection, protocol, form), rectangle(truth, protocol, form)
    shared = overlap.intersection(a, b, protocol)
    return overlap.overlap(shared, a, b, np.array([crowd]), protocol)[0]


def ranked(pattern, truths):
    """One image whose detections rank as in the pattern: "+" is a hit and "-" is a miss."""
    boxes = [[20 * i, 0, 20 * i + 10, 10] for i in range(truths)]
    unfound = iter(boxes)
    found = [next(unfound) if mark == "+" else ELSEWHERE for mark in pattern]
    return boxes, [[*box, 0, -rank] for rank, box in enumerate(found)]


def refusal(function, *arguments, **keywords):
    with pytest.raises(InputError) as raised:
        function(*arguments, **keywords)
    return str(raised.value)
