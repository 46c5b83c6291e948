"""Comparing arrays, cell by cell: the answers of one stage alone, or those of a drop-in."""

import json
import reprlib
from collections.abc import Callable, Collection
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from refmap.analysis.variants.variant import Variant
from refmap.conventions import Protocol
from refmap.kernel.dataset import Flags, Float64s
from refmap.oracle.comparison import Comparison, Reply
from refmap.oracle.findings import Finding
from refmap.oracle.harness.answers import Declined, Failure, refusal
from refmap.oracle.harness.arrays import unpacked
from refmap.oracle.harness.evaluators import Evaluator, patience
from refmap.oracle.scenes.scene import Record, Scene
from refmap.oracle.stages import alone
from refmap.oracle.stages.cells import describe_cell, expected_cells

Arrays: TypeAlias = dict[str, Float64s]  # a stage's one array goes by the stage's name

SHOWN = 400  # characters of a request that an explanation quotes
FORMS = {
    "iou": "a row for each detection, with a number for each ground-truth box",
    "match": "for each detection the index of its ground-truth box, from 0, or -1",
    "ap": "one number",
    "": "eval['precision'] and eval['recall'] as arrays",
}


class ArrayComparison(Comparison):
    """Compares the arrays that an evaluator gives for each of a scene's ``requests``.

    A value's name is the number of its request and its array, such as ``0 precision``. A
    difference without a known cause is called ``name``.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        protocol: Protocol,
        tolerance: float,
        requests: Callable[[Scene], list[Record]],
        name: str,
    ) -> None:
        super().__init__(evaluator, protocol, tolerance)
        self._make_requests, self._name = requests, name
        self._requests: WeakKeyDictionary[Scene, list[Record]] = WeakKeyDictionary()
        self._culprits: dict[Scene, Record] = {}  # the first request that it overwrote
        self._expected: WeakKeyDictionary[Scene, dict[object, Arrays]] = WeakKeyDictionary()

    def _put(self, scene: Scene, **how: Any) -> Reply:
        """Send each of a scene's requests, and stop at the first that fails."""
        sent = self._requests[scene] = []
        arrays: Arrays = {}
        declined: list[Declined] = []
        for number, request in enumerate(self._make_requests(scene)):
            sent.append(request)
            answer = _ask_arrays(self.evaluator, scene, request)
            if isinstance(answer, Failure):
                return answer
            if isinstance(answer, Declined):
                declined.append(answer)
            else:
                arrays |= {f"{number} {name}": array for name, array in answer.items()}
            if self.evaluator.overwrote and scene not in self._culprits:
                self._culprits[scene] = request
        return declined[0] if declined and not arrays else arrays

    def actual(self, scene: Scene) -> Arrays:
        """Return the evaluator's arrays by name; none if it failed or declined."""
        return reply if isinstance(reply := self.ask(scene), dict) else {}

    def answered(self, scene: Scene) -> list[Record]:
        """Return the requests of a scene to which the evaluator gave arrays."""
        numbers = {int(name.split()[0]) for name in self.actual(scene)}
        return [self._requests[scene][number] for number in sorted(numbers)]

    def wrong(self, variant: Variant, scene: Scene, among: Collection[str] = ()) -> list[str]:
        """Name the arrays, all or those ``among`` some, with a wrong cell or the wrong shape."""
        names = [name for name in self.actual(scene) if not among or name in among]
        cells = {name: self._wrong_cells(variant, scene, name) for name in names}
        return [name for name, wrong in cells.items() if wrong is None or wrong.any()]

    def value_kind(self, variant: Variant, scene: Scene, name: str) -> str:
        """Classify a wrong array as ``undefined`` if a wrong IoU or AP is NaN, else ``precision``.

        That keeps a division by 0 from hiding another cause.
        """
        wrong, actual = self._wrong_cells(variant, scene, name), self.actual(scene)[name]
        is_nan = wrong is not None and name.endswith(("iou", "ap")) and (actual[wrong] == -1).any()
        return "undefined" if is_nan else "precision"

    def unexplained_name(self, value_kind: str, scene: Scene) -> str:
        """Return the name that this comparison was given, with ``+undefined`` for a NaN."""
        return f"{self._name}+undefined" if value_kind == "undefined" else self._name

    def evidence(self, base: Variant, others: Variant, scene: Scene, name: str) -> dict[str, Any]:
        """Return a finding's fields for a wrong array: the request, and one wrong cell.

        A cell that the other findings' causes do not explain is preferred. If the array has the
        wrong shape, that is reported instead.
        """
        request, array = self._request(scene, name)
        actual, expected = self.actual(scene)[name], self._expected_array(base, scene, name)
        wrong = self._wrong_cells(base, scene, name)
        fields: dict[str, Any] = {"request": request, "cell": (array,)}
        if wrong is None:
            remark = f"Its {array} has the shape {actual.shape}, not {expected.shape}."
            return fields | {"remarks": [remark, *_quoted(request)]}
        still = self._wrong_cells(others, scene, name)
        first = wrong & still if still is not None and (wrong & still).any() else wrong
        index = tuple(map(int, np.argwhere(np.atleast_1d(first))[0]))[: actual.ndim]
        remark = f"It is wrong in {wrong.sum():,} of {wrong.size:,} cells."
        if "params" in request:
            place = describe_cell(index, scene, request["params"], base.protocol)
            remark += f" One is at {place}."
        values: dict[str, float | None] = {
            "expected": float(expected[index]),
            "actual": float(actual[index]),
        }
        if array != "match":  # there -1 is an answer: no match
            values = {key: None if value == -1 else value for key, value in values.items()}
        return (
            fields
            | values
            | {
                "cell": (array, *index),
                "metric": f"{array}{list(index)}" if index else array,
                "remarks": [remark, *_quoted(request)] if index else _quoted(request),
            }
        )

    def gives(self, scene: Scene, finding: Finding) -> bool:
        """Return whether the evaluator still gives the wrong cell that a saved finding has."""
        name, *index = finding.cell or ("",)
        if (array := self.actual(scene).get(f"0 {name}")) is None:
            return False
        if finding.metric is None:  # the finding is about the array's shape
            return self._wrong_cells(Variant("", self.protocol), scene, f"0 {name}") is None
        cells = dict(np.ndenumerate(array))
        old = -1 if finding.actual is None else finding.actual
        return bool(abs(cells.get(tuple(map(int, index)), np.inf) - old) <= self.tolerance)

    def faulty_request(self, scene: Scene) -> dict[str, Any]:
        """Return the request about a scene on which the evaluator failed, or which it overwrote."""
        has_failed = isinstance(self.ask(scene), Failure)
        request = self._requests[scene][-1] if has_failed else self._culprits[scene]
        return {"request": request, "stage": request.get("stage"), "remarks": _quoted(request)}

    def _request(self, scene: Scene, name: str) -> tuple[Record, str]:
        """Return the request and the array that a value's name stands for."""
        number, array = name.split(" ", 1)
        return self._requests[scene][int(number)], array

    def _expected_array(self, variant: Variant, scene: Scene, name: str) -> Float64s:
        """Compute, with a cache, the array that an evaluator that follows the variant would give.

        An array that refmap does not define is taken to be right.
        """
        request, array = self._request(scene, name)
        known, key = self._expected.setdefault(scene, {}), (variant, name.split()[0])
        if key not in known:
            known[key] = expected_arrays(scene, request, variant)
        return known[key].get(array, self.actual(scene)[name])

    def _wrong_cells(self, variant: Variant, scene: Scene, name: str) -> Flags | None:
        """Return, for each cell of an array whether it is wrong, or ``None`` if the shape is."""
        actual, expected = self.actual(scene)[name], self._expected_array(variant, scene, name)
        if actual.shape != expected.shape:
            return None
        # An index is never a little off.
        return np.asarray(abs(actual - expected) > min(self.tolerance, 0.5))


def _ask_arrays(evaluator: Evaluator, scene: Scene, request: Record) -> Arrays | Failure | Declined:
    """Send the evaluator one request, and read its answer as named arrays, or as a failure.

    A single stage is sent only its arguments, and a drop-in for pycocotools the scene as well.
    """
    stage = request.get("stage", "")

    def read(given: Any) -> Arrays | Failure | Declined:
        """Decode the evaluator's answer as arrays by name, or as a failure or a refusal."""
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
    """Compute the right answer to a request: one stage's result, or pycocotools' arrays."""
    if "stage" in request:
        return {request["stage"]: alone.expected(request, variant.protocol)}
    return expected_cells(scene, request["params"], variant)


def _quoted(request: Record) -> list[str]:
    """Return a line that quotes the arguments or the params of a request, if it has any."""
    stated = {key: value for key, value in request.items() if key != "stage"}
    text = json.dumps(request.get("params", stated))
    if len(text) > SHOWN:
        text = f"{text[:SHOWN]}... (see `request` in the JSON)"
    return [] if text == "{}" else [f"{'Arguments' if 'stage' in request else 'Params'}: {text}"]
