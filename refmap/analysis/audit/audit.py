"""Which evaluator printed some numbers, as far as the numbers can show it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from refmap.analysis.audit import hints, other_files, questions, yolo_runs
from refmap.analysis.audit.causes import Catalogue, Explanation
from refmap.analysis.audit.claimed import answerable, left_out, read_claim
from refmap.analysis.audit.evidence import strength
from refmap.analysis.audit.outcome import outcome
from refmap.analysis.audit.results import Audit, EvaluationAudit
from refmap.analysis.audit.search import Search
from refmap.analysis.audit.trials import Trials
from refmap.analysis.audit.verdict import evidence, shows_a_repair
from refmap.analysis.diagnose.diagnose import diagnose
from refmap.analysis.variants.measure import Evaluator
from refmap.analysis.variants.variant import fixed_conventions
from refmap.exceptions import InputError
from refmap.formats.logs.claims import COUNTS, RATIOS, PrintedEvaluation
from refmap.kernel.dataset import Dataset, Notice
from refmap.kernel.evaluate import Progress, metrics_of
from refmap.lookup import ProtocolLike, applicable, named, resolve
from refmap.spelling import option
from refmap.steps import refusal

MOST_SEARCHED = 4  # of a log's evaluations of one kind, those on which causes are tried


class _Findings(NamedTuple):
    """What was found about a log's evaluations of one tool and task."""

    evaluations: list[EvaluationAudit]
    warnings: list[Notice]  # these go before the notices about the files
    notices: list[Notice]
    confusion_matrix: list[list[int]] | None


def audit(
    dataset: Dataset,
    claim: str | Sequence[str],
    *,
    protocol: ProtocolLike | None = None,
    metric: str | None = None,
    iou: float | None = None,
    conventions: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    progress: Progress = lambda done, steps: None,
) -> Audit:
    """Find out how some published numbers were computed from a dataset.

    The audit tries the named protocols, also with changed conventions and with known mistakes.

    ``claim`` is text as it was printed (``"72.2"``, ``"AP50=0.697"``, ``"cat=0.710"``), a list of
    such claims about one evaluation, or the text of a log. A number with no name is read as
    ``metric``; without that, both AP and AP50 are tried.

    ``protocol`` is the protocol whose value is shown beside the claim for comparison. By default it
    is chosen from the files. ``iou`` and ``conventions`` state what you already know about the
    evaluator, and are set in every protocol that is tried.

    In the result, ``matches`` holds the evaluators that the evidence supports. ``candidates`` holds
    others that give the same numbers, but may do so by chance. Here one of two objects is found,
    for which 11-point AP is 6/11:

    >>> import refmap
    >>> truth = {"boxes": [[0, 0, 10, 10], [20, 0, 30, 10]], "labels": [0, 0]}
    >>> found = {"boxes": [[0, 0, 10, 10]], "labels": [0], "scores": [0.9]}
    >>> result = refmap.audit(refmap.from_arrays([truth], [found]), "mAP=54.55")
    >>> result.verdict, result.matches[0].protocol, result.strength
    ('match', 'voc2007', 'weak')
    """
    fixed = fixed_conventions(conventions, iou)
    printed = read_claim(claim, metric, dataset.classes)
    evaluations, about_claims = answerable(printed, dataset)
    evaluations, about_pooling = yolo_runs.with_settings_of_runs(evaluations, dataset)
    about_claims += [*about_pooling, *left_out(evaluations)]
    kinds: dict[object, list[PrintedEvaluation]] = {}
    for one in evaluations:
        one, joined = other_files.with_classes_of(one, dataset)
        one = replace(one, conventions={**fixed_conventions(one.conventions, None), **fixed})
        kinds.setdefault((one.tool, one.task, *one.conventions.items()), []).append(one)
        about_claims += joined

    findings = []
    for siblings in kinds.values():
        evaluator = Evaluator(other_files.with_empty_classes(dataset, siblings), jobs, progress)
        findings.append(_audit_kind(siblings, evaluator, protocol))
    found = [one for kind in findings for one in kind.evaluations]
    # A tool's own table comes before the COCO summary that it prints after it, and boxes first.
    found.sort(
        key=lambda one: (not one.matches, one.task not in (None, "box"), one.tool == "pycocotools")
    )
    matches = tuple(match for one in found for match in one.matches)
    first, contradictions = found[0], list(hints.about_other_tasks(found, printed))
    # Results without boxes were not made for a log's numbers of boxes.
    needed = {one.task for one in found if one.task != "box" or dataset.detections.box_stated}
    unmatched = needed - {one.task for one in found if one.matches}
    verdict = next((one.verdict for one in found if one.task in unmatched), first.verdict)
    if contradictions:
        verdict = "not reproduced"
        first = found[0] = replace(first, summary=f"{first.summary} {contradictions[0].message}")
    notices = [
        *contradictions,
        *(notice for kind in findings for notice in kind.warnings),
        *dataset.notices,
        *about_claims,
        *(notice for kind in findings for notice in kind.notices),
    ]
    return Audit(
        **{**vars(first), "matches": matches, "verdict": verdict},
        evaluations=tuple(found),
        reproduced=verdict == "match",
        counts=other_files.counts_of(dataset),
        confusion_matrix=next(filter(None, (kind.confusion_matrix for kind in findings)), None),
        notices=tuple(dict.fromkeys(notices)),
    )


def _audit_kind(
    evaluations: list[PrintedEvaluation], evaluator: Evaluator, standard: ProtocolLike | None
) -> _Findings:
    """Audit a log's evaluations of one tool and task, and report those that match, or the nearest.

    If nothing matches and the claim is above the standard's value, repairs of garbled detections
    are tried too. The result has the notices that go with the outcome.
    """
    dataset = evaluator.dataset
    searches = _start_searches(evaluations[::-1], evaluator, standard)
    chosen = _finish_searches(searches)
    first = chosen[0]
    warnings: list[Notice] = []
    if not first.matches:
        _refuse_unknown_metrics(first)
        warnings += hints.about_a_miss(first)
    results = [outcome(one) for one in chosen]
    if not first.matches and not warnings and _is_above_the_standard(first):
        results, warnings = _after_repairs(first, standard, results)

    printed = next(one for one in evaluations if one.start == first.evaluation.start)
    warnings[:0] = other_files.signs_of_other_files(printed, dataset, fits=bool(results[0].matches))
    notices = list(hints.about_siblings(len(searches), results))
    if not results[0].matches:
        own = [trial.explanation.base for trial in first.named(first.plain)]
        notices += yolo_runs.about_unknown_size(printed, dataset, own)
    notices += hints.about_a_match(first, results[0])
    matrix = None
    if first.matches and not first.matches[0].explanation.causes:
        matrix = yolo_runs.confusion_of(first.matches[0].variant.base, printed, dataset)
    return _Findings(results, warnings, notices, matrix)


def _start_searches(
    evaluations: Sequence[PrintedEvaluation], evaluator: Evaluator, standard: ProtocolLike | None
) -> list[Search]:
    """Start one search for each printed evaluation, trying every protocol of its task unchanged.

    The evaluations are of one tool and task. If no protocol can score the files, that is an error.
    """
    dataset, first = evaluator.dataset, evaluations[0]
    own = resolve(None, dataset)[:2] if standard is None else named(standard)
    protocols = {
        name: replace(yolo_runs.as_run(name, protocol, first, dataset), **first.conventions)
        for name, protocol in {own[0]: own[1], **applicable(dataset), **dict([own])}.items()
        if first.task in (None, questions.task_of(protocol))
    }
    refused = {name: why for name, one in protocols.items() if (why := refusal(dataset, one))}
    if len(refused) == len(protocols):
        no_task = dataset.inverted or "no protocol scores this task on these files"
        raise InputError(next(iter(refused.values()), no_task))
    plain = [Explanation(name, one) for name, one in protocols.items() if name not in refused]
    catalogue = Catalogue(dataset, frozenset(first.conventions), is_coarse=evaluator.is_large)
    searches = [
        Search(Trials(_without_larger_image_count(one, dataset), evaluator), catalogue, plain)
        for one in evaluations
    ]
    for search in searches:
        search.not_searched |= refused
    return searches


def _finish_searches(searches: list[Search]) -> list[Search]:
    """Search the most promising of a log's evaluations for causes, and return the best matched.

    A training log has hundreds of evaluations, of which at most a few are of these files. Those
    whose matches have the strongest evidence are returned, or the nearest one if none matches.
    """
    fitting = [one for one in searches if any(trial.fits for trial in one.plain)]
    nearest = sorted(searches, key=lambda one: one.remoteness)[: len(fitting) + MOST_SEARCHED - 1]
    chosen = list(dict.fromkeys([*fitting, *nearest, searches[0]]))
    bits: dict[Search, float] = {}
    for step in (Search.try_tools, Search.try_causes):
        for one in chosen:
            if one in fitting or strength(max(bits.values(), default=0)) != "strong":
                one.searches = len(searches)
                step(one)
            if one.matches:
                bits[one] = evidence(one.trials, one.matches[0])
        if bits:
            best = strength(max(bits.values()))
            ranked = sorted(bits, key=lambda one: -bits[one])
            return [one for one in ranked if strength(bits[one]) == best]
    return [min(chosen, key=lambda one: (not one.fitting, one.remoteness))]


def _without_larger_image_count(
    evaluation: PrintedEvaluation, dataset: Dataset
) -> PrintedEvaluation:
    """Drop a log's count of images from its claims, if it is higher than that of the files.

    An image with no boxes moves no metric and need not be in the files. Among several other claims
    the count therefore gets a notice, and rules nothing out.
    """
    claims = evaluation.claims
    total = next((claim.value for claim in claims if claim.name == "images"), None) or 0
    if total <= len(dataset.images) or all(claim.metric in COUNTS for claim in claims):
        return evaluation
    if not other_files.count_differences([c for c in claims if c.name == "images"], dataset):
        return evaluation
    kept = (claim for claim in claims if claim.metric != "images" or claim.value != total)
    return replace(evaluation, claims=tuple(kept))


def _refuse_unknown_metrics(search: Search) -> None:
    """Raise an input error if the user typed metrics that no single protocol defines."""
    evaluation = search.evaluation
    if not search.plain and evaluation.place is None:
        known = ", ".join(metrics_of(search.protocols[0].base))
        raise InputError(
            f"no protocol has {' and '.join(c.metric or 'AP' for c in evaluation.claims)}; name a"
            f" class of the files or metrics from {known}, or set a threshold with {option('iou')}"
        )


def _is_above_the_standard(search: Search) -> bool:
    """Return whether a claimed overall AP or AR is above what the standard protocol gives.

    Only then are repairs of the files worth trying: garbling them after the number was computed
    would lower their score. The standard is the protocol that the user names, or the files call
    for.
    """
    standard = search.plain[:1]
    search.trials.complete(standard)
    return any(
        trial.errors[index] < 0
        for trial in standard
        for index, reading in trial.readings.items()
        if reading.metric not in (*COUNTS, *RATIOS) and not search.trials.claims[index].class_name
    )


def _after_repairs(
    search: Search, standard: ProtocolLike | None, results: list[EvaluationAudit]
) -> tuple[list[EvaluationAudit], list[Notice]]:
    """Repair the files as `diagnose` would, and see whether some tool then gives the claims.

    If one does, on enough evidence, its audit replaces ``results``. Otherwise they are returned as
    they are, with a notice for each fault that has no repair.
    """
    evaluator = search.trials.evaluator
    causes = diagnose(evaluator.dataset, search.protocols[0].base).causes
    for cause in causes:
        if cause.dataset is not None:
            (after,) = _start_searches([search.evaluation], evaluator.on(cause.dataset), standard)
            after.try_tools()
            unrepaired = Trials(after.evaluation, evaluator)
            if after.matches and shows_a_repair(after.matches[0], unrepaired, search.protocols):
                message = (
                    "The files do not give the claim as they are, but do after a repair."
                    f" {cause.summary} See `refmap diagnose`."
                )
                return [outcome(after, cause)], [Notice("garbled-input", message)]
    # A repair that does not give the claim is not why the claim is missed.
    faults = (one.summary for one in causes if one.dataset is None)
    return results, [Notice("garbled-input", f"{one} See `refmap diagnose`.") for one in faults]
