"""One kind of request, put to an evaluator about scene after scene."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from refmap.analysis.variants.variant import Variant
from refmap.kernel.evaluate import refusal
from refmap.oracle.experiments.trigger import triggers
from refmap.oracle.findings import Finding
from refmap.oracle.harness.answers import Declined, Failure
from refmap.oracle.harness.evaluators import Evaluator
from refmap.oracle.scenes.scene import Record, Scene
from refmap.oracle.scenes.shrink import shrink
from refmap.oracle.stages.cells import describe_cell
from refmap.oracle.stages.differences import (
    Arrays,
    WrongCell,
    ask_arrays,
    expected_arrays,
    first_wrong_cell,
)

MOST_HANGS, FAILURES_BEFORE_ANY_ANSWER = 2, 20  # each costs a timeout or a restart
SHOWN = 400  # characters of a request that an explanation quotes


@dataclass(frozen=True, eq=False)
class Observation:
    """A request, and what the evaluator made of it."""

    scene: Scene
    request: Record
    answer: Arrays | Failure | Declined
    _expected: dict[Variant, Arrays] = field(default_factory=dict)

    def difference(self, variants: Sequence[Variant], tolerance: float) -> WrongCell | None:
        """The first cell that no variant gives."""
        if not isinstance(self.answer, dict):
            return None
        for variant in variants:
            if variant not in self._expected:
                self._expected[variant] = expected_arrays(self.scene, self.request, variant)
        return first_wrong_cell(self.answer, [self._expected[v] for v in variants], tolerance)


@dataclass(frozen=True)
class Probe:
    """An answer is right if one of the variants gives it. The first is the protocol."""

    evaluator: Evaluator
    requests: Callable[[Scene], list[Record]]
    variants: list[Variant]
    tolerance: float

    def observe(self, scene: Scene) -> list[Observation]:
        """Put each of the scene's requests; none if shrinking has taken its shapes away."""
        if refusal(scene.dataset(), self.variants[0].protocol):
            return []
        ask = self.evaluator
        return [Observation(scene, r, ask_arrays(ask, scene, r)) for r in self.requests(scene)]

    def observe_all(self, scenes: Iterable[Scene]) -> list[Observation]:
        """The same for many scenes, until failures show that more would be a waste."""
        observed: list[Observation] = []
        for scene in scenes:
            observed += self.observe(scene)
            kinds = [each.answer.kind for each in observed if isinstance(each.answer, Failure)]
            only_failures = len(kinds) == len(observed) >= FAILURES_BEFORE_ANY_ANSWER
            if only_failures or kinds.count("hang") >= MOST_HANGS:
                break
        return observed

    def differs(self, observed: Observation) -> bool:
        """Whether it gave arrays, and they are wrong."""
        return observed.difference(self.variants, self.tolerance) is not None

    def agrees(self, observed: Observation) -> bool:
        """Whether it gave arrays, and they are right."""
        return isinstance(observed.answer, dict) and not self.differs(observed)

    def wrong_cells(
        self, observed: list[Observation], unless: "Probe | None" = None, **naming: Any
    ) -> list[Finding]:
        """One finding for each sort of wrong answer, on scenes that ``unless`` finds right."""

        def shows(each: Observation) -> bool:
            if unless is None or not self.differs(each):
                return self.differs(each)
            same_requests = unless.requests is self.requests
            return all(map(unless.agrees, [each] if same_requests else unless.observe(each.scene)))

        def sort(each: Observation) -> str:
            """A division by 0 must not hide a wrong number, which has another cause."""
            wrong = each.difference(self.variants, self.tolerance)
            is_nan = wrong is not None and wrong.actual == -1 and wrong.array in ("iou", "ap")
            return "+undefined" if is_nan and "summary" not in naming else ""

        showing, findings = list(filter(shows, observed)), []
        for ending in sorted(set(map(sort, showing))):

            def shows_it(each: Observation, ending: str = ending) -> bool:
                return sort(each) == ending and shows(each)

            alike = [each for each in showing if sort(each) == ending]
            findings += self._shrunk(alike, shows_it, naming | {"cause": naming["cause"] + ending})
        return findings

    def failures(self, observed: list[Observation], suffix: str = "") -> list[Finding]:
        """One finding for each sort of failure."""
        findings = []
        for name in filter(None, dict.fromkeys(map(_failure_name, observed))):

            def shows(each: Observation, name: str = name) -> bool:
                return _failure_name(each) == name

            findings += self._shrunk(list(filter(shows, observed)), shows, {"cause": name + suffix})
        return findings

    def _shrunk(
        self,
        showing: list[Observation],
        shows: Callable[[Observation], bool],
        naming: dict[str, Any],
    ) -> list[Finding]:
        if not showing:
            return []
        first = min(showing, key=lambda each: each.scene.box_count())
        witnesses = {first.scene: first}

        def still_shows(scene: Scene) -> bool | None:
            observed = self.observe(scene)
            if witness := next(filter(shows, observed), None):
                witnesses[scene] = witness
                return True
            return False if any(isinstance(each.answer, dict) for each in observed) else None

        scene, trigger = first.scene, tuple[str, ...]()
        if _failure_name(first) != "hang":  # each further hang would cost a timeout
            scene = shrink(scene, lambda smaller: bool(still_shows(smaller)))
            trigger = () if "summary" in naming else triggers(scene, still_shows)
        finding = self.finding(witnesses[scene], **naming)
        return [replace(finding, scenes=len({each.scene for each in showing}), trigger=trigger)]

    def finding(self, observed: Observation, cause: str, summary: str = "", **more: Any) -> Finding:
        """A wrong answer or a failure as a finding."""
        scene, request = observed.scene, observed.request
        stated = {key: value for key, value in request.items() if key != "stage"}
        text = json.dumps(request.get("params", stated))
        text = text if len(text) <= SHOWN else f"{text[:SHOWN]}... (see `request` in the JSON)"
        asked = f"{'Arguments' if 'stage' in request else 'Params'}: {text}" if text != "{}" else ""
        if isinstance(observed.answer, Failure):
            lines, more = [observed.answer.detail, asked], {"kind": "crash"}
        else:
            wrong = observed.difference(self.variants, self.tolerance)
            assert wrong is not None
            more = {"kind": "unexplained", **_values(wrong), **more}
            lines = [summary, f"{wrong.remark} {self._place(observed, wrong)}".strip(), asked]
        return Finding(
            cause=cause,
            causes=(cause,),
            explanation="\n".join(filter(None, lines)),
            scenes=1,
            truth=scene.documents[0],
            detections=scene.documents[1],
            request=request,
            stage=request.get("stage"),
            **more,
        )

    def _place(self, observed: Observation, wrong: WrongCell) -> str:
        if "params" not in observed.request or not wrong.index:
            return ""
        params, base = observed.request["params"], self.variants[0].protocol
        place = describe_cell(wrong.index, observed.scene, params, base)
        return f"The first is at {place}."


def _values(wrong: WrongCell) -> dict[str, Any]:
    cell: dict[str, Any] = {"cell": (wrong.array, *wrong.index)}
    if wrong.expected is None:
        return cell
    metric = wrong.array + (str(list(wrong.index)) if wrong.index else "")
    undefined = None if wrong.array == "match" else -1
    expected, actual = (None if v == undefined else v for v in (wrong.expected, wrong.actual))
    return cell | {"metric": metric, "expected": expected, "actual": actual}


def _failure_name(observed: Observation) -> str:
    if not isinstance(failure := observed.answer, Failure):
        return ""
    error = re.match(r"[A-Za-z_][\w.]*(?=:)", failure.detail) if failure.kind == "crash" else None
    return f"{failure.kind}-{error.group()}" if error else failure.kind
