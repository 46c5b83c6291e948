"""From a finished search to what an audit reports about one evaluation."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from refmap.analysis.audit import meaning, questions
from refmap.analysis.audit.evidence import strength
from refmap.analysis.audit.results import (
    AuditMatch,
    AuditVerdict,
    DecidingNumber,
    EvaluationAudit,
    GapPart,
)
from refmap.analysis.audit.search import Search
from refmap.analysis.audit.trials import Trial
from refmap.analysis.audit.verdict import evidence
from refmap.analysis.diagnose.diagnose import Cause as Repair
from refmap.formats.logs.claims import COUNTS

NEAREST_GROUPS = 3
VISIBLE = 0.001  # a smaller difference is lost in the digits that tools print
FURTHER_METRICS = ("AP50", "AP", "AP75", "AR100", "AR1", "APs", "APl", "TP", "FP")
SEARCHED_AS = {"choice": "choices", "convention": "changes", "mistake": "mistakes"}
FIRST_LINE = (
    "pycocotools gives its first line, AP, at maxDets=100 whatever the other lines have, and -1 if"
    " 100 is not among its maxDets."
)
DETECTRON2S_SIZES = (
    "Detectron2 and MMDetection drop each result's box before they score masks, so its area is"
    " that of the mask. That is their convention, and no mistake."
)


def outcome(search: Search, repair: Repair | None = None) -> EvaluationAudit:
    """Turn a finished search into the audit of one evaluation: verdict, matches and summary.

    ``repair`` is what was undone in the files before the search, if anything.
    """
    evaluation, fitting = search.evaluation, search.fitting
    others = [one for one in fitting if one not in search.matches]
    explained = _as_results(search, [*search.matches, *others], repair)
    matches, candidates = explained[: len(search.matches)], explained[len(search.matches) :]
    nearest = () if fitting else _as_results(search, _nearest(search), None)
    bits, deciding = None, None
    gap: tuple[GapPart, ...] = ()
    verdict: AuditVerdict
    if matches:
        verdict, first = "match", search.matches[0]
        bits = evidence(search.trials, first)
        matches = (_with_intervals(search, first, matches[0]), *matches[1:])
        rivals = list(dict.fromkeys(one.protocol for one in matches))[1:]
        summary, gap = meaning.about_a_match(search, first, matches[0], strength(bits), rivals)
    elif candidates:
        verdict, deciding = "inconclusive", _deciding_number(search, others)
        summary = meaning.about_candidates(search, others, deciding)
    else:
        verdict, summary = "not reproduced", meaning.about_a_miss(search, next(iter(nearest), None))
    return EvaluationAudit(
        verdict=verdict,
        summary=summary,
        matches=matches,
        candidates=candidates,
        nearest=tuple(one for one in nearest if one.group <= NEAREST_GROUPS),
        strength=None if bits is None else strength(bits),
        evidence=bits,
        gap=gap,
        deciding=deciding,
        claims=evaluation.claims,
        tool=evaluation.tool,
        version=evaluation.version,
        task=evaluation.task,
        line=evaluation.start or None,
        place=evaluation.place,
        standard=search.protocols[0].name,
        standard_values=meaning.standard_values(search),
        conventions=dict(evaluation.conventions),
        searched=_count_searched(search),
        not_searched=dict(search.not_searched),
        tried=len({trial.values for trial in search.tried}),
    )


def _as_results(
    search: Search, trials: Sequence[Trial], repair: Repair | None
) -> tuple[AuditMatch, ...]:
    """Turn tested explanations into the audit's public results.

    Those that give the same values get the same group number, since the claims cannot tell them
    apart. ``repair`` is what was undone in the files first, if anything.
    """
    groups: dict[object, int] = {}
    return tuple(
        AuditMatch(
            variant=trial.explanation.variant,
            description=trial.explanation.label,
            claims=search.evaluation.claims,
            readings=tuple(trial.readings[index] for index in sorted(trial.readings)),
            group=groups.setdefault(trial.values, len(groups) + 1),
            ranges=dict(trial.spans),
            repairs=tuple(repair.cause.split("+")) if repair else (),
            notes=tuple(_notes(search, trial, repair)),
        )
        for trial in trials
    )


def _notes(search: Search, trial: Trial, repair: Repair | None) -> Iterator[str]:
    """Yield the remarks that tell a reader how an explanation comes to give its values."""
    if repair:
        yield repair.summary
    yield from trial.notes
    if ("detection_size", "shape") in trial.explanation.variant.changes:
        yield DETECTRON2S_SIZES
    if any(claim.cap for claim in search.evaluation.claims):
        yield FIRST_LINE


def _with_intervals(search: Search, trial: Trial, match: AuditMatch) -> AuditMatch:
    """Add to a match the interval over which each fitted number, such as a cut-off, still fits."""
    settings = [cause for cause in trial.explanation.causes if cause.number is not None]
    return replace(match, fitted={one.parameter: search.interval(trial, one) for one in settings})


def _nearest(search: Search) -> list[Trial]:
    """Pick the few explanations to show as nearest when none fits the claims, nearest first.

    They have at most one cause besides the tool's own, and give different values. The log's own
    tool and unchanged protocols are preferred, unless a cause fits clearly more of the claims.
    """
    simple = [one for one in search.tried if len(one.explanation.departures) <= 1]
    simple.sort(key=lambda one: (one.misses - len(one.readings), one.distance, search.rank(one)))
    tools = [one for one in simple if not one.explanation.causes]
    near: dict[object, Trial] = {}
    for trial in [*search.named(tools)[:1], *tools[:1], *simple]:
        if len(near) <= NEAREST_GROUPS:
            near.setdefault(trial.values, trial)
    search.trials.complete(list(near.values()))

    def remoteness(trial: Trial) -> tuple[float, ...]:
        """Rank a miss, charging each cause one claim, since it may gain that by luck."""
        # Among those that miss most claims, the number of misses is luck too.
        misses = min(trial.misses + len(trial.explanation.departures), len(trial.errors) // 2 + 1)
        return misses, not search.named([trial]), len(trial.explanation.causes), trial.distance

    return sorted(near.values(), key=remoteness)


def _deciding_number(search: Search, candidates: list[Trial]) -> DecidingNumber | None:
    """Find the unclaimed number that would best tell the fitting explanations apart.

    The nearest unchanged protocol counts as one of them. Among equals, an AP or AR goes before a
    count, and an overall value before a class's; then the one on which the first two differ most.
    It is ``None`` if they agree on every number that is tried.
    """
    tool = min(search.plain, key=lambda one: (not search.named([one]), one.distance))
    by_causes = {one.explanation.causes: one for one in reversed(candidates)}
    distinct = [one for one in candidates if one in by_causes.values()]
    rivals = list(dict.fromkeys([*distinct, tool]))
    claims = search.evaluation.claims
    claimed = {(claims[i].class_name, one.metric) for i, one in candidates[0].readings.items()}
    best, most = None, (0, False, False, 0.0)
    for metric in FURTHER_METRICS:
        asked = [questions.question(one.variant, metric, search.evaluation) for one in rivals]
        if not all(asked):
            continue
        answers = search.trials.evaluator.measure([one for one in asked if one])
        for name in answers[0].values:
            values = [v for answer in answers if (v := answer.values.get(name)) is not None]
            if (name, metric) in claimed or len(values) < max(len(rivals), 2):
                continue
            pairs = sum(abs(a - b) > VISIBLE for a, b in combinations(values, 2))
            gap = abs(values[0] - values[1]) / max(*values, 1)
            merit = pairs, metric not in COUNTS, name is None, gap
            if pairs and merit > most:
                labels = (one.explanation.label for one in rivals)
                full_name = metric if name is None else f"{name}/{metric}"
                best, most = (
                    DecidingNumber(full_name, dict(zip(labels, values, strict=True))),
                    merit,
                )
    return best


def _count_searched(search: Search) -> dict[str, int]:
    """Count what was tried: protocols, settings, changed conventions, mistakes and pairs."""
    counts = Counter(dict.fromkeys(["protocols", *SEARCHED_AS.values(), "pairs"], 0))
    for explanation, trials in search.trials.tried.items():
        kinds = [SEARCHED_AS[cause.kind] for cause in explanation.departures]
        if trials and (kinds or not explanation.causes):
            counts["pairs" if len(kinds) > 1 else next(iter(kinds), "protocols")] += 1
    return dict(counts)
