"""From the wrong cells of a stage or a drop-in to findings, with small scenes and triggers."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from refmap.analysis.variants.variant import Variant
from refmap.conventions import CONVENTIONS, Protocol
from refmap.exceptions import InputError
from refmap.formats.protocol_file import setting_text
from refmap.formats.readers.unjoined import counted
from refmap.oracle.adapters import task_params
from refmap.oracle.findings import Finding
from refmap.oracle.harness.answers import Declined, Failure
from refmap.oracle.harness.evaluators import Evaluator
from refmap.oracle.scenes.scene import Record, Scene
from refmap.oracle.stages import alone
from refmap.oracle.stages.cells import ODD_TRIALS, TRIALS, aimed_at_trials
from refmap.oracle.stages.conventions import fitting_changes
from refmap.oracle.stages.probe import Observation, Probe

STAGES = tuple(alone.READS)
CLAUSES = {"iou": "overlap.iou", "match": "matching.greedy", "ap": "average.ap"}
MOST_BOXES, MOST_GROUPS, MOST_CLASSES = 500, 100, 20  # of a scene whose arrays are compared
MOST_CLASSES_AT_ALL = 365  # of a user's own files; each class has 12,240 cells
SCENES_FOR_CELLS, SCENES_FOR_A_TRIAL = 60, 4


@dataclass
class Probed:
    """What a pass found, what became of its scenes, and what it covered, in sentences."""

    findings: list[Finding] = field(default_factory=list)
    compared: int = 0
    failed: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    covered: list[str] = field(default_factory=list)
    not_covered: list[str] = field(default_factory=list)

    def count(self, observed: Sequence[Observation]) -> None:
        """Add these requests to the counts."""
        for each in observed:
            if isinstance(each.answer, Declined):
                self.skipped[f"unsupported: {', '.join(each.answer.features)}"] += 1
            self.failed += isinstance(each.answer, Failure)
            self.compared += isinstance(each.answer, dict)


def stage_findings(
    evaluator: Evaluator, stage: str, protocol: Protocol, scenes: Iterable[Scene], tolerance: float
) -> Probed:
    """Check a function or a command that does one stage alone."""
    if stage not in STAGES:
        raise InputError(f"there is no stage {stage!r}; use {', '.join(STAGES)}")
    if evaluator.options:
        raise InputError(f"{evaluator.name} is a whole evaluator; leave out --stage")
    if stage == "iou" and protocol.shape != "box":
        raise InputError("--stage iou takes boxes only; check a whole evaluator of this shape")
    requests = partial(alone.requests, stage, protocol=protocol)
    probe = Probe(evaluator, requests, [Variant("", protocol)], tolerance)
    observed, probed = probe.observe_all(scenes), Probed()
    probed.count(observed)
    # Where no truth is difficult, `ignore` means out of range, and that name would mislead.
    reads = [n for n in alone.READS[stage] if n != "difficult" or protocol.difficult != "unread"]
    for changes in fitting_changes(observed, protocol, reads, tolerance):
        before, after = probe.variants[-1], replace(probe.variants[-1].protocol, **changes)
        explained = replace(probe, variants=[*probe.variants, replace(before, base=after)])
        probed.findings += probe.wrong_cells(observed, unless=explained, **_named(changes, stage))
        probe = explained
    probed.findings += probe.wrong_cells(
        observed, cause=f"unexplained-{stage}", clause=CLAUSES[stage]
    )
    probed.findings += probe.failures(observed)
    answered = [each.request for each in observed if isinstance(each.answer, dict)]
    probed.covered.append(f"the {stage} stage alone: {_extent(answered)}")
    probed.not_covered.append("the other stages, and how they are joined")
    return probed


def _named(changes: dict[str, Any], stage: str) -> dict[str, Any]:
    settings = [f"{name}={setting_text(name, value)}" for name, value in changes.items()]
    first, value = CONVENTIONS[next(iter(changes))], next(iter(changes.values()))
    wording = " ".join(CONVENTIONS[name].wording for name in changes)
    flags = " ".join(f"--set {setting}" for setting in settings)
    return {
        "kind": "rounding" if changes.keys() <= {"arithmetic", "union_epsilon"} else "convention",
        "cause": "+".join(settings),
        "clause": first.clause_of.get(value, first.clause),
        "summary": f"{wording} If its {stage} is meant to work so, check it with {flags}.",
    }


def _extent(requests: list[Record]) -> str:
    lengths: dict[str, int] = {}
    for request in requests:
        for name, noun in (
            ("detections", "detections"),
            ("overlaps", "detections"),
            ("scores", "detections"),
            ("crowd", "truths"),
        ):
            if name in request:
                lengths[noun] = max(lengths.get(noun, 0), len(request[name]))
    sizes = " and ".join(f"{count:,} {name}" for name, count in lengths.items())
    return f"{len(requests):,} calls" + (f", with up to {sizes}" if sizes else "")


def finer_findings(
    evaluator: Evaluator,
    variant: Variant,
    scenes: Iterable[Scene],
    tolerance: float,
    *,
    odd_input: bool = False,
) -> Probed:
    """Compare a drop-in's arrays cell by cell, and then again under other ``params``."""
    probed, base = Probed(), evaluator.protocol
    if "cells" not in evaluator.options:
        return probed
    variants = list(dict.fromkeys([Variant(variant.name, base), variant]))
    if not all(_has_cells(each.protocol) for each in variants):
        probed.not_covered.append("the precision and recall arrays, which this protocol lacks")
        return probed

    def probe_of(params: Callable[[Scene], Record]) -> Probe:
        def requests(scene: Scene) -> list[Record]:
            return [{"params": task_params(base) | params(scene), "cells": True}]

        return Probe(evaluator, requests, variants, tolerance)

    usable = [scene for scene in scenes if scene.features().isdisjoint(evaluator.unsupported)]
    small = list(filter(_is_small, usable))
    only_large = [s for s in usable if len(s.truth["categories"]) <= MOST_CLASSES_AT_ALL][:1]
    plain = probe_of(lambda scene: {})
    aimed = [aimed_at_trials(small[0])] if len(small) > 1 and base.shape == "box" else []
    observed = plain.observe_all([*_varied(small, SCENES_FOR_CELLS), *aimed] or only_large)
    probed.count(observed)
    probed.findings += plain.wrong_cells(
        observed, cause="unexplained-cells", clause="curve.envelope"
    )
    probed.findings += plain.failures(observed)
    if not probed.compared:
        probed.not_covered.append("the precision and recall arrays, and other params")
        return probed
    probed.covered.append(
        f"every cell of precision and recall, on {counted(probed.compared, 'scene')}"
    )
    sound = [each.scene for each in observed if small and plain.agrees(each)]
    tried: dict[str, list[Finding]] = {}
    trials = [*TRIALS, *(ODD_TRIALS if odd_input else [])]
    for turn, (clause, params) in enumerate(trials if sound else []):
        name, probe = next(iter(params(sound[0]))), probe_of(params)
        if name == "useCats" and base.shape == "keypoints":
            continue  # pycocotools then matches nothing, so a drop-in has no answer to follow
        # pycocotools does not pool the classes of poses: it then finds no match at all.
        if not tried.get(name) and (name, base.shape) != ("useCats", "keypoints"):
            sample = _varied(sound, SCENES_FOR_A_TRIAL, turn)
            observed = probe.observe_all(
                dict.fromkeys([*sample, *(s for s in aimed if s in sound)])
            )
            probed.count(observed)
            tried[name] = [
                *probe.wrong_cells(observed, unless=plain, cause=f"params-{name}", clause=clause),
                *probe.failures(observed, suffix=f"+params-{name}"),
            ]
            if turn >= len(TRIALS):
                tried[name] = [replace(finding, group="odd-input") for finding in tried[name]]
    probed.findings += [finding for findings in tried.values() for finding in findings]
    names = f": {', '.join(tried)}" if tried else ""
    (probed.covered if tried else probed.not_covered).append(f"other params{names}")
    probed.not_covered.append("eval['scores'] and evalImgs; stats under other ranges or subsets")
    return probed


def _has_cells(protocol: Protocol) -> bool:
    return protocol.integration == "101-point" and bool(protocol.caps)


def _is_small(scene: Scene) -> bool:
    images, classes = len(scene.truth["images"]), len(scene.truth["categories"])
    few_boxes = scene.box_count() <= MOST_BOXES
    return few_boxes and images * classes <= MOST_GROUPS and classes <= MOST_CLASSES


def _varied(scenes: list[Scene], count: int, turn: int = 0) -> list[Scene]:
    """The scene that is busiest by each of several measures, and others from all along the list."""

    def fullest_group(scene: Scene) -> int:
        groups = Counter((found["image_id"], found["category_id"]) for found in scene.detections)
        return max(groups.values(), default=0)

    def joined_groups(scene: Scene) -> int:
        return len(
            {(truth["image_id"], truth["category_id"]) for truth in scene.truth["annotations"]}
        )

    measures = fullest_group, joined_groups, lambda scene: len(scene.truth["annotations"])
    step = -(-len(scenes) // count) or 1
    busiest = [max(scenes, key=measure) for measure in measures if scenes]
    return list(dict.fromkeys([*scenes[turn % step :: step], *busiest]))


def replayed(evaluator: Evaluator, finding: Finding, tolerance: float) -> Finding | None:
    """A finding that has a ``request``, as it stands now; ``None`` if it is gone."""
    scene, request = Scene(finding.truth, finding.detections), finding.request or {}
    if "stage" not in request and "cells" not in evaluator.options:
        raise InputError(f"{finding.cause} is about a drop-in's arrays; replay it with --cocoeval")
    probe = Probe(evaluator, lambda scene: [request], [Variant("", evaluator.protocol)], tolerance)
    try:
        (now,) = probe.observe(scene)
        if isinstance(now.answer, Declined):
            raise InputError(f"{evaluator.name} now declines {finding.cause}; run a whole check")
        if probe.agrees(now):
            return None
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        shown = json.dumps(request)[:80]
        raise InputError(f"the saved request {shown} is damaged; run a whole check") from None
    fresh = probe.finding(now, cause="unexplained-replay")
    same = (
        fresh.cell == finding.cell and abs((fresh.actual or 0) - (finding.actual or 0)) <= tolerance
    )
    return replace(finding, scenes=1, accepted=None) if same else fresh
