"""Which evaluators would have printed some numbers, and how much that shows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from refmap.analysis.audit import hints, other_files, questions
from refmap.analysis.audit.claimed import answerable, left_out, read_claim
from refmap.analysis.audit.investigation import Investigation
from refmap.analysis.audit.results import Audit, EvaluationAudit
from refmap.analysis.audit.search import SearchPlan, plan
from refmap.analysis.audit.yolo_runs import SavedFiles, confusion_of
from refmap.analysis.diagnose.diagnose import diagnose
from refmap.analysis.variants.measure import SharedWork
from refmap.analysis.variants.variant import contenders, fixed_conventions
from refmap.exceptions import InputError
from refmap.formats.logs.claims import COUNTS, PrintedEvaluation
from refmap.kernel.dataset import Dataset, Notice
from refmap.kernel.evaluate import Progress, metrics_of
from refmap.lookup import ProtocolLike, default_protocol, named

MOST_SEARCHED = 10  # of a log's evaluations of one kind, those that get changes and mistakes


def audit(
    dataset: Dataset,
    claim: str | Sequence[str],
    *,
    protocol: ProtocolLike = "coco",
    metric: str | None = None,
    iou: float | None = None,
    conventions: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    progress: Progress = lambda done, steps: None,
) -> Audit:
    """Search protocols, changes of convention, and mistakes for what gives some numbers.

    ``claim`` is text as it was printed (``"72.2"``, ``"AP50=0.697"``, ``"cat=0.710"``), a list of
    such claims about one evaluation, or the text of a log. A number with no name is of ``metric``,
    or else is AP or AP50. ``protocol`` is the standard to show beside it. ``iou`` and
    ``conventions`` are what you know already: they are set in every protocol.
    """
    fixed = fixed_conventions(conventions, iou)
    evaluations, about_claims = answerable(read_claim(claim, metric, dataset.classes), dataset)
    about_claims += left_out(evaluations)
    kinds: dict[object, list[PrintedEvaluation]] = {}
    for one in evaluations:
        one, joined = other_files.with_classes_of(one, dataset)
        one = replace(one, conventions={**fixed_conventions(one.conventions, None), **fixed})
        kinds.setdefault((one.tool, one.task, *one.conventions.items()), []).append(one)
        about_claims += joined

    found: list[EvaluationAudit] = []
    leading: list[Notice] = []
    for siblings in kinds.values():
        complete = other_files.with_empty_classes(dataset, siblings)
        audited, signs, notices = _audit_kind(
            siblings, SharedWork(complete, jobs, progress), protocol
        )
        found, leading, about_claims = found + audited, leading + signs, about_claims + notices
    # A tool's own table comes before the COCO summary that it prints after it, and boxes first.
    found.sort(
        key=lambda one: (not one.matches, one.task not in (None, "box"), one.tool == "pycocotools")
    )
    # Results without boxes were not made for a log's numbers of boxes.
    needed = {one.task for one in found if one.task != "box" or dataset.detections.box_stated}
    matches = tuple(match for one in found for match in one.matches)
    return Audit(
        **{**vars(found[0]), "matches": matches},
        evaluations=tuple(found),
        reproduced=bool(matches) and needed <= {one.task for one in found if one.matches},
        counts=other_files.counts_of(dataset),
        confusion_matrix=confusion_of(found, dataset),
        notices=tuple(dict.fromkeys([*leading, *dataset.notices, *about_claims])),
    )


def _audit_kind(
    evaluations: list[PrintedEvaluation], work: SharedWork, standard: ProtocolLike
) -> tuple[list[EvaluationAudit], list[Notice], list[Notice]]:
    """The evaluations that fit, or else the nearest; notices to lead with; and other notices."""
    dataset, saved_files = work.dataset, SavedFiles(work.dataset)
    searched = _plan(dataset, evaluations[0], standard)
    every = [
        Investigation(
            _without_idle_images(one, dataset), searched, work, saved_files, len(evaluations)
        )
        for one in reversed(evaluations)
    ]
    chosen = [one for one in every if one.is_settled]
    leading: list[Notice] = []
    if not chosen:
        nearest = sorted(every, key=lambda one: (not one.matches, one.remoteness))
        chosen = list(dict.fromkeys([*nearest[: MOST_SEARCHED - 1], every[0]]))
        renamed = None if chosen[0].matches else hints.other_name(chosen[0])
        for one in chosen:
            one.try_departures()
        leading += filter(None, [renamed])
    tried_on = len(chosen)
    if fitting := [one for one in chosen if one.matches]:
        fewest = min(one.matches[0].variant.departures for one in fitting)
        chosen = [one for one in fitting if one.matches[0].variant.departures == fewest]
    else:
        best = min(chosen, key=lambda one: one.remoteness)
        _refuse_unknown_metrics(best)
        chosen = [best if leading else _searched_deeper(best, standard, leading)]
    results = [one.result() for one in chosen]
    first, printed = (
        chosen[0],
        next(one for one in evaluations if one.start == chosen[0].evaluation.start),
    )
    signs = other_files.signs_of_other_files(printed, dataset, fits=bool(first.matches))
    notices = list(hints.about_siblings(len(every), results, tried_on))
    if first.matches:
        notices += hints.about_a_match(first, results[0], dataset)
    elif not any(notice.code == "other-metric" for notice in leading):
        leading += hints.about_a_miss(first, results[0])
    return results, [*signs, *leading], notices


def _plan(dataset: Dataset, evaluation: PrintedEvaluation, standard: ProtocolLike) -> SearchPlan:
    """The protocols of the evaluation's task, the standard first."""
    protocols = contenders(dataset, standard)
    first = [named(standard)[0]]
    if standard == "coco" and evaluation.task is None:  # the default, so the files may know better
        first.insert(0, default_protocol(dataset))
    of_task = {
        name: protocols[name]
        for name in [*first, *protocols]
        if name in protocols and evaluation.task in (None, questions.task_of(protocols[name]))
    }
    if not of_task:
        raise InputError(dataset.inverted or "no protocol scores this task on these files")
    return plan(dataset, of_task, evaluation.conventions)


def _without_idle_images(evaluation: PrintedEvaluation, dataset: Dataset) -> PrintedEvaluation:
    """An image with no boxes moves no metric and need not be in the files, so among many claims a
    higher count of images gets a notice, and rules nothing out.
    """
    claims = evaluation.claims
    total = next((claim.value for claim in claims if claim.name == "images"), None) or 0
    if total <= len(dataset.images) or sum(claim.metric not in COUNTS for claim in claims) < 3:
        return evaluation
    if not other_files.count_differences([c for c in claims if c.name == "images"], dataset):
        return evaluation
    kept = (claim for claim in claims if claim.metric != "images" or claim.value != total)
    return replace(evaluation, claims=tuple(kept))


def _refuse_unknown_metrics(investigation: Investigation) -> None:
    evaluation = investigation.evaluation
    if not investigation.trials.tried and not evaluation.start:
        known = ", ".join(metrics_of(investigation.plan.protocols[0].base))
        raise InputError(
            f"no protocol has {' and '.join(c.metric or 'AP' for c in evaluation.claims)}; name a"
            f" class of the files or metrics from {known}, or set a threshold with --iou"
        )


def _searched_deeper(
    investigation: Investigation, standard: ProtocolLike, leading: list[Notice]
) -> Investigation:
    """The claim may be of the detections as they were before a pipeline garbled them."""
    dataset, evaluation = investigation.trials.work.dataset, investigation.evaluation
    causes = diagnose(dataset, investigation.plan.protocols[0].base).causes
    for cause in causes:
        if cause.dataset is not None:
            work = investigation.trials.work.on(cause.dataset)
            searched = _plan(cause.dataset, evaluation, standard)
            after = Investigation(
                evaluation, searched, work, SavedFiles(cause.dataset), investigation.siblings
            )
            if after.matches:
                after.repair = cause
                return after
    investigation.try_deeper()
    if not investigation.matches:
        leading += (
            Notice("garbled-input", f"{one.summary} See `refmap diagnose`.")
            for one in causes
            if one.dataset is None  # a repair that does not give the claim is not why it misses
        )
    return investigation
