"""The passes that compare arrays: one stage alone, and a drop-in's precision and recall."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from refmap.analysis.variants.variant import Variant
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.formats.readers.unjoined import counted
from refmap.oracle.adapters import task_params
from refmap.oracle.causes import base_of, causes_of
from refmap.oracle.diagnosis.diagnosis import Diagnosis
from refmap.oracle.diagnosis.gather import Gathered, failure_findings, gather
from refmap.oracle.diagnosis.named import named_finding
from refmap.oracle.diagnosis.unexplained import unexplained_findings
from refmap.oracle.findings import Finding
from refmap.oracle.harness.evaluators import Evaluator
from refmap.oracle.probes.assemble import choose
from refmap.oracle.probes.bench import Question
from refmap.oracle.scenes.scene import Record, Scene, most_in_one
from refmap.oracle.stages import alone
from refmap.oracle.stages.arrays import ArrayComparison
from refmap.oracle.stages.cells import ODD_TRIALS, TRIALS, scene_for_trials
from refmap.spelling import option

STAGES = tuple(alone.READS)
CLAUSES = {"iou": "overlap.iou", "match": "matching.greedy", "ap": "average.ap"}
MOST_BOXES, MOST_GROUPS, MOST_CLASSES = 500, 100, 20  # of a scene whose arrays are compared
MOST_CLASSES_AT_ALL = 365  # of a user's own files; each class has 12,240 cells
SCENES_FOR_CELLS, SCENES_FOR_A_TRIAL = 40, 3
# Ways in which a scene can be busy: in one image and class, in how many of those, and in all.
MEASURES: dict[str, Callable[[Scene], int]] = {
    "detections": lambda scene: most_in_one(scene, "detections", "image_id", "category_id"),
    "groups": lambda scene: len({(t["image_id"], t["category_id"]) for t in scene.truths}),
    "objects": lambda scene: len(scene.truths),
}


@dataclass
class Pass:
    """What a pass found, what became of its scenes, and what it covered, in sentences."""

    findings: list[Finding] = field(default_factory=list)
    scenes: Gathered = field(default_factory=Gathered)
    covered: list[str] = field(default_factory=list)
    not_covered: list[str] = field(default_factory=list)


def check_stage(
    evaluator: Evaluator, stage: str, base: Variant, scenes: Iterable[Scene], tolerance: float
) -> Pass:
    """Check a function or a command that does one stage alone, on the calls that scenes need."""
    protocol = base.protocol
    if stage not in STAGES:
        raise InputError(f"there is no stage {stage!r}; use {', '.join(STAGES)}")
    if evaluator.options:
        raise InputError(f"{evaluator.name} is a whole evaluator; leave out {option('stage')}")
    if stage == "iou" and protocol.shape != "box":
        raise InputError(
            f"{option('stage', 'iou')} takes boxes only; check a whole evaluator of this shape"
        )
    requests = partial(alone.requests, stage, protocol=protocol)
    comparison = ArrayComparison(evaluator, protocol, tolerance, requests, f"unexplained-{stage}")
    group = gather(comparison, scenes)
    variant = _fit_conventions(comparison, base, stage, group.compared)
    diagnosis = Diagnosis(comparison, variant, group.compared)
    named = (named_finding(diagnosis, [cause]) for cause in causes_of(variant))
    findings = [finding for finding in named if finding]
    findings += [replace(f, clause=CLAUSES[stage]) for f in unexplained_findings(diagnosis)]
    findings = [replace(finding, stage=stage) for finding in findings]
    answered = [request for scene in group.compared for request in comparison.answered(scene)]
    return Pass(
        findings + failure_findings(comparison, group),
        group,
        [f"the {stage} stage alone: {_calls_in_words(answered)}"],
        ["the other stages, and how they are joined"],
    )


def _fit_conventions(
    comparison: ArrayComparison, base: Variant, stage: str, scenes: Sequence[Scene]
) -> Variant:
    """Find the fewest changed conventions under which refmap gives a single stage's answers.

    Scenes on which it gives NaN are left out. If nothing fits, the protocol comes back unchanged.
    """
    wrong = {scene: comparison.wrong(base, scene) for scene in scenes}
    with_numbers = [
        scene
        for scene, names in wrong.items()
        if all(comparison.value_kind(base, scene, name) != "undefined" for name in names)
    ]
    with_numbers.sort(key=lambda scene: (not wrong[scene], scene.size()))  # these refute soonest
    # Where no object is difficult, `ignore` means out of range, and that name would mislead.
    reads = [
        n for n in alone.READS[stage] if n != "difficult" or base.protocol.difficult != "unread"
    ]
    return choose(comparison, base, reads, Question([with_numbers]))


def _calls_in_words(requests: list[Record]) -> str:
    """In words, how many calls a stage answered, and how long their arguments were."""
    nouns = dict.fromkeys(("detections", "overlaps", "scores"), "detections")
    lengths: Counter[str] = Counter()
    for request in requests:
        for name, noun in (nouns | {"crowd": "ground-truth boxes"}).items():
            if name in request:
                lengths[noun] = max(lengths[noun], len(request[name]))
    sizes = " and ".join(f"{count:,} {name}" for name, count in lengths.items())
    return f"{len(requests):,} calls" + (f", with up to {sizes}" if sizes else "")


def check_cells(
    evaluator: Evaluator,
    variant: Variant,
    scenes: Iterable[Scene],
    tolerance: float,
    *,
    odd_input: bool = False,
) -> Pass:
    """Compare a pycocotools drop-in's precision and recall arrays with refmap's, cell by cell.

    It does so under the default ``params``, and then under other thresholds, maxDets, area ranges
    and subsets. An evaluator that gives no arrays is passed over.
    """
    done, base = Pass(), variant.base
    if "cells" not in evaluator.options:
        return done
    if not all(_has_cells(each.protocol) for each in (base_of(variant), variant)):
        done.not_covered.append("the precision and recall arrays, which this protocol lacks")
        return done

    def compare(
        params: Callable[[Scene], Record], some: Iterable[Scene], name: str, clause: str
    ) -> tuple[list[Finding], list[Finding], list[Scene]]:
        """Return the findings of wrong cells, those of failures, and the scenes that are right."""

        def requests(scene: Scene) -> list[Record]:
            return [{"params": task_params(base) | params(scene), "cells": True}]

        comparison = ArrayComparison(evaluator, base, tolerance, requests, name)
        done.scenes.include(group := gather(comparison, dict.fromkeys(some)))
        diagnosis = Diagnosis(comparison, variant, group.compared)
        wrong = [replace(finding, clause=clause) for finding in unexplained_findings(diagnosis)]
        right = [scene for scene in group.compared if not diagnosis.unexplained(scene)]
        return wrong, failure_findings(comparison, group, overwrites=False), right

    usable = [scene for scene in scenes if scene.features().isdisjoint(evaluator.unsupported)]
    small = list(filter(_is_small_enough_for_cells, usable))
    only_large = [s for s in usable if len(s.truth["categories"]) <= MOST_CLASSES_AT_ALL][:1]
    special = [scene_for_trials(small[0])] if len(small) > 1 and base.shape == "box" else []
    busiest = {name: max(small, key=measure) for name, measure in MEASURES.items() if small}
    first = [*_evenly_spaced(small, SCENES_FOR_CELLS), *busiest.values(), *special] or only_large
    wrong, failed, right = compare(lambda _: {}, first, "unexplained-cells", "curve.envelope")
    done.findings += wrong + failed
    if not done.scenes.compared:
        done.not_covered.append("the precision and recall arrays, and other params")
        return done
    how_many = counted(len(done.scenes.compared), "scene")
    done.covered.append(f"every cell of precision and recall, on {how_many}")
    tried: dict[str, list[Finding]] = {}
    trials = [*TRIALS, *ODD_TRIALS] if odd_input else TRIALS
    for turn, (clause, params) in enumerate(trials if right and small else []):
        name = next(iter(params(right[0])))
        # pycocotools does not pool the classes of poses: it then finds no match at all.
        if tried.get(name) or (name, base.shape) == ("useCats", "keypoints"):
            continue
        hardest = busiest["detections" if name == "maxDets" else "groups"]
        sample = _evenly_spaced(right, SCENES_FOR_A_TRIAL, turn) + [
            s for s in (hardest, *special) if s in right
        ]
        wrong, failed, _ = compare(params, sample, f"params-{name}", clause)
        tried[name] = wrong + [_renamed(f, f"{f.cause}+params-{name}") for f in failed]
        if turn >= len(TRIALS):
            tried[name] = [replace(finding, group="odd-input") for finding in tried[name]]
    done.findings += [finding for findings in tried.values() for finding in findings]
    if tried:
        done.covered.append(f"other params: {', '.join(tried)}")
    else:
        done.not_covered.append("other params")
    done.not_covered.append("eval['scores'] and evalImgs; stats under other ranges or subsets")
    return done


def _renamed(finding: Finding, name: str) -> Finding:
    """Return the finding with another name for its cause."""
    return replace(finding, cause=name, causes=(name,))


def _has_cells(protocol: Protocol) -> bool:
    """Return whether a protocol has 101 recall levels and maxDets, as pycocotools' arrays do.

    Only then can a drop-in's precision and recall arrays be compared with refmap's.
    """
    return protocol.integration == "101-point" and bool(protocol.caps)


def _is_small_enough_for_cells(scene: Scene) -> bool:
    """Return whether to compare a drop-in's precision and recall arrays on this scene.

    They are compared again for each trial of ``params``, and grow with the classes, so only small
    scenes are picked.
    """
    images, classes = len(scene.truth["images"]), len(scene.truth["categories"])
    few_boxes = scene.box_count() <= MOST_BOXES
    return few_boxes and images * classes <= MOST_GROUPS and classes <= MOST_CLASSES


def _evenly_spaced(scenes: list[Scene], count: int, turn: int = 0) -> list[Scene]:
    """Pick at most ``count`` scenes from all along a list. Another ``turn`` picks other ones."""
    step = math.ceil(len(scenes) / count) or 1
    return scenes[turn % step :: step]
