"""Asking for arrays, and finding the first cell in which they are wrong."""

import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from refmap.analysis.variants.variant import Variant
from refmap.kernel.dataset import Doubles
from refmap.oracle.harness.answers import Declined, Failure, refusal
from refmap.oracle.harness.arrays import unpacked
from refmap.oracle.harness.evaluators import Evaluator, patience
from refmap.oracle.scenes.scene import Record, Scene
from refmap.oracle.stages import alone
from refmap.oracle.stages.cells import expected_cells

Arrays: TypeAlias = dict[str, Doubles]  # a stage's one array goes by the stage's name

FORMS = {
    "iou": "a row for each detection, with a number for each truth",
    "match": "for each detection the place of its truth, from 0, or -1",
    "ap": "one number",
    "": "eval['precision'] and eval['recall'] as arrays",
}


@dataclass(frozen=True)
class WrongCell:
    """A wrong cell or, with an empty index and no values, an array of the wrong shape."""

    array: str
    index: tuple[int, ...]
    expected: float | None
    actual: float | None
    remark: str


def ask_arrays(evaluator: Evaluator, scene: Scene, request: Record) -> Arrays | Failure | Declined:
    """The evaluator's answer. A stage is sent its arguments, and a drop-in the scene as well."""
    stage = request.get("stage", "")

    def read(given: Any) -> Arrays | Failure | Declined:
        if refused := refusal(given):
            return refused
        try:
            named = {stage: given} if stage else dict(given)
            return {name: unpacked(array) for name, array in named.items()}
        except (OverflowError, TypeError, ValueError):
            return Failure("malformed", f"it answered {reprlib.repr(given)}; give {FORMS[stage]}")

    truth, detections = scene.documents
    sent = request if stage else {"truth": truth, "detections": detections, **request}
    return evaluator.send(sent, read, patience(scene))


def expected_arrays(scene: Scene, request: Record, variant: Variant) -> Arrays:
    """What the variant answers."""
    if "stage" in request:
        return {request["stage"]: alone.expected(request, variant.protocol)}
    return expected_cells(scene, request["params"], variant)


def first_wrong_cell(actual: Arrays, right: Sequence[Arrays], tolerance: float) -> WrongCell | None:
    """The first cell that has none of the right values. The first of them is the one to show."""
    for name in filter(actual.__contains__, right[0]):
        array, expected = actual[name], right[0][name]
        alike = [each[name] for each in right if each[name].shape == array.shape]
        if not alike:
            remark = f"Its {name} has the shape {array.shape}, not {expected.shape}."
            return WrongCell(name, (), None, None, remark)
        # An index is never a little off.
        wrong = np.all([abs(array - each) > min(tolerance, 0.5) for each in alike], axis=0)
        if wrong.any():
            index = tuple(map(int, np.argwhere(np.atleast_1d(wrong))[0]))[: array.ndim]
            remark = f"It is wrong in {wrong.sum():,} of {wrong.size:,} cells." if index else ""
            return WrongCell(name, index, float(alike[0][index]), float(array[index]), remark)
    return None
