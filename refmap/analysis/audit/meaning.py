"""What a verdict means, as a paragraph that a reviewer could quote."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from refmap.analysis.audit import questions, verdict
from refmap.analysis.audit.causes import Cause
from refmap.analysis.audit.fit import Span, decimals, excess
from refmap.analysis.audit.results import AuditMatch, DecidingNumber, GapPart, Strength
from refmap.analysis.audit.search import Search
from refmap.analysis.audit.trials import Trial
from refmap.analysis.figures import NEGLIGIBLE, number
from refmap.analysis.variants.measure import Question
from refmap.formats.logs.claims import COUNTS, RATIOS, Claim
from refmap.formats.protocol_file import setting_text
from refmap.formats.readers.unjoined import counted
from refmap.kernel.evaluate import metrics_of
from refmap.lookup import differences
from refmap.protocols import PROTOCOLS
from refmap.spelling import option
from refmap.steps import refusal

USUAL_LOWEST_SCORE = 0.09  # detectors that are run for AP keep scores down to 0.001, or to 0.05
CHOICES_IN_WORDS = {
    "pixel_inclusive=true": "adding 1 pixel to each side in IoU",
    "pixel_inclusive=false": "IoU without the added pixel",
    "matching=best": "letting a detection try only the object that it overlaps most",
    "matching=free": "letting a detection match the best object that is still free",
    "match_once=true": "matching at the lowest IoU threshold only",
    "crowd=unread": "counting crowd regions as objects",
    "difficult=unread": "counting difficult objects",
    "difficult=competes": "ignoring difficult objects",
    "integration=11-point": "11-point interpolation",
    "integration=101-point": "101-point interpolation",
    "integration=all-point": "all-point interpolation",
    "integration=trapezoid": "integrating the curve by trapezoids",
    "ramp=true": "extending each curve in a straight line past its last detection",
    "class_without_truth=zero": "counting classes without objects as 0",
    "polygon_overlap=probiou": "ProbIoU in place of the true IoU",
}
CONVENTIONS_IN_WORDS = {
    "thresholds": "the IoU threshold",
    "caps": "the max detections",
    "image_cap": "the max detections",
    "images": "the choice of images",
    "score_tie": "the order of equal scores",
    "yolo_release": "matching in the network's resized frame",
}
SETTINGS_IN_WORDS = {
    "score-cut-off": "a score cut-off",
    "thresholds": "an IoU threshold",
    "max-detections": "a limit on detections",
}
RANGES_IN_WORDS = {
    "tie-order": "for some order of equal scores",
    "saved-files": "within the range that the saved files leave open",
}


def main_claim(claims: Sequence[Claim]) -> int:
    """Return the index of the claim that matters most to a reader: an overall AP, if any."""

    def lesser(claim: Claim) -> tuple[bool, ...]:
        is_ap = claim.metric not in (*COUNTS, *RATIOS)
        is_main = claim.metric in (None, "AP", "AP50")
        return claim.value is None, not is_ap, claim.class_name is not None, not is_main

    return min(range(len(claims)), key=lambda index: lesser(claims[index]))


def gap_parts(search: Search, trial: Trial) -> tuple[float | None, tuple[GapPart, ...]]:
    """Split the gap between the standard protocol and a match into what each difference adds.

    It returns the standard's value of the main claim, and the change that each convention or
    mistake makes to it. They are applied one after another, so each can depend on those before. The
    value is ``None`` if the claim is a count or a ratio, or the standard lacks the metric.
    """
    index = main_claim(search.trials.claims)
    claim, metric = search.trials.claims[index], trial.readings[index].metric
    end = trial.variant
    asked = questions.question(end, metric, search.evaluation, claim.cap)
    if asked is None or not isinstance(asked.metric, str):
        return None, ()
    standard = search.protocols[0].variant
    if metric == "AP" and len(asked.protocol.thresholds) == 1 and 0.5 in standard.base.thresholds:
        metric = "AP50"  # the mAP at one other threshold is best held against that at 0.5
    start = questions.question(standard, metric, search.evaluation, claim.cap)
    if start is None:
        return None, ()
    path = [("", "", start), *_steps_between(start, asked, search)]
    answers = search.trials.evaluator.measure([question for _, _, question in path])
    values = [answer.values.get(claim.class_name) for answer in answers]
    parts = (
        GapPart(choice, words, after - before)
        for (choice, words, _), before, after in zip(path[1:], values, values[1:], strict=False)
        if before is not None and after is not None and abs(after - before) > NEGLIGIBLE
    )
    return values[0], tuple(parts)


def _steps_between(
    start: Question, end: Question, search: Search
) -> Iterator[tuple[str, str, Question]]:
    """Yield the steps from one evaluator to another, one convention or mistake at a time.

    Each step has its name, its description, and the number to compute after it.
    """
    start, end = _at_its_own_threshold(start), _at_its_own_threshold(end)
    protocol = start.protocol
    for name, value in differences(start.protocol, end.protocol).items():
        protocol = replace(protocol, **{name: value})
        setting = f"{name}={setting_text(name, value)}"
        words = CHOICES_IN_WORDS.get(setting) or CONVENTIONS_IN_WORDS.get(name, setting)
        can_apply = not refusal(search.trials.evaluator.dataset, protocol)
        if can_apply and end.metric in metrics_of(protocol):
            yield name, words, Question(protocol, start.mistakes, end.metric)
    for count, mistake in enumerate(end.mistakes, start=1):
        words = "the score cut-off" if mistake.keeps_scores else mistake.label
        yield mistake.name, words, end._replace(mistakes=end.mistakes[:count])


def _at_its_own_threshold(asked: Question) -> Question:
    """Restate a request for AP50 or AP75 as one for AP under a protocol of that one threshold.

    Two evaluators that differ in their IoU threshold then differ in a convention, which can be one
    step of the gap between them.
    """
    thresholds = metrics_of(asked.protocol)[str(asked.metric)].thresholds
    if asked.metric not in ("AP50", "AP75"):
        return asked
    return asked._replace(protocol=replace(asked.protocol, thresholds=thresholds), metric="AP")


def about_a_match(
    search: Search, trial: Trial, match: AuditMatch, strength: Strength, others: Sequence[str]
) -> tuple[str, tuple[GapPart, ...]]:
    """Write the paragraph that says which evaluator reproduces the claims, and how surely.

    It is returned with the parts of the gap to the standard. ``others`` names protocols that fit
    too.
    """
    index = main_claim(match.claims)
    claim, reading = match.claims[index], match.readings[index]
    origin = _evaluator_in_words(search, trial, match)
    sentences = [f"The claimed {_quoted(claim, reading.metric)} is reproduced by {origin}."]
    if others:
        rest = [f"{len(others) - 2} more"] if len(others) > 3 else others[2:]
        sentences.append(f"Those of {_listed([*others[:2], *rest])} fit just as well.")
    alike = [one.explanation for one in search.matches if one.explanation != trial.explanation]
    if settings := [one.label for one in alike if one.name == trial.explanation.name]:
        sentences.append(f"The claims do not tell that setting from {_listed(settings)}.")
    if index in match.ranges:
        low, high = (_as_claimed(end, claim) for end in match.ranges[index])
        sentences.append(
            f"The files give {_as_claimed(reading.value, claim)}, and the claim fits only"
            f" {RANGES_IN_WORDS[reading.fit or '']}, {low} to {high}."
        )
    standard_value, parts = gap_parts(search, trial)
    sentences += _against_the_standard(search, claim, standard_value, parts)
    scores = search.trials.evaluator.dataset.detections.score
    if len(scores) and USUAL_LOWEST_SCORE < scores.min() < scores.max() <= 1:
        sentences.append(
            f"The lowest saved score is {number(scores.min(), 3)}, so any detections that were"
            " cut off below it are missing from these values."
        )
    sentences.append(f"The evidence from {counted(len(match.claims), 'number')} is {strength}.")
    return " ".join(sentences), parts


def about_candidates(
    search: Search, candidates: Sequence[Trial], deciding: DecidingNumber | None
) -> str:
    """Write the paragraph for an inconclusive audit, where something fits but perhaps by luck."""
    trials, first = search.trials, candidates[0]
    claims, causes = trials.claims, {one.explanation.causes for one in candidates}
    lacks_only_the_tool = (
        verdict.guesses_the_tool(first, [search.protocols[0].name, *search.suggested])
        and verdict.fits_narrowly(trials, first)
        and verdict.has_enough_evidence(trials, first, search.searches)
    )
    if lacks_only_the_tool:
        why = (
            f"The rules of {first.explanation.label} give every claimed number, but numbers do not"
            " show which tool was changed: another tool, changed in another way, can have the same"
            " rules."
        )
    elif first.spans:
        why = "A candidate fits, but only within a range that other numbers would fit as well."
    elif len(causes) > 1:
        why = f"{len(causes)} candidates fit, and the claims do not single out any of them."
    else:
        why = "One candidate fits, but on so little evidence that it could be luck."
    claim = _quoted(claims[main_claim(claims)])
    sentences = [
        f"The audit is inconclusive, and names no cause for the claimed {claim}.",
        why,
        *_standard_sentence(search),
    ]
    if lacks_only_the_tool:
        sentences.append(
            f"If you know the tool, give its log, or name it with {option('protocol')}."
        )
    elif deciding:
        sentences.append(f"The run's {deciding.name} would decide it.")
    else:
        sentences.append(
            "No further metric would decide it; more digits or the run's settings may."
        )
    return " ".join(sentences)


def about_a_miss(search: Search, nearest: AuditMatch | None) -> str:
    """Write the paragraph for claims that nothing reproduces, quoting the nearest attempt."""
    claims = search.trials.claims
    sentences = [
        f"The claimed {_quoted(claims[main_claim(claims)])} is not reproduced from these files.",
        *_standard_sentence(search),
    ]
    if nearest:
        missed = [pair for pair in zip(claims, nearest.readings, strict=True) if not pair[1].fit]
        claim, reading = max(
            missed, key=lambda m: (not m[0].class_name, abs(excess(m[0], m[1][1])))
        )
        share = (
            f" misses {len(missed)} of the {len(claims)} numbers, and" if len(claims) > 1 else ""
        )
        sentences.append(
            f"The nearest of what was tried{share} gives {_claim_name(claim, reading.metric)}"
            f" {_as_claimed(reading.value, claim)} in place of {claim.text}."
        )
    sentences.append(
        "The numbers may be of other files, such as another split, model or epoch, or of an"
        " evaluator whose rules refmap lacks."
    )
    return " ".join(sentences)


def standard_values(search: Search) -> dict[str, float | None]:
    """Compute the standard protocol's value of each overall AP and AR that is claimed.

    For a claim that is only called mAP, it gives AP, AP50 or both.
    """
    standard, evaluation = search.protocols[0].variant, search.evaluation
    asked: dict[str, Question | None] = {}
    for claim in evaluation.claims:
        is_overall = claim.class_name is None and claim.cap in (None, *standard.base.caps)
        if is_overall and claim.metric not in (*COUNTS, *RATIOS):
            for name in [claim.metric] if claim.metric else questions.main_metrics(standard.base):
                asked[name] = questions.question(standard, name, evaluation, claim.cap)
    known = {name: question for name, question in asked.items() if question}
    answers = search.trials.evaluator.measure(list(known.values()))
    return {name: answer.values[None] for name, answer in zip(known, answers, strict=True)}


def _standard_sentence(search: Search) -> Iterator[str]:
    """Say what the standard protocol gives for the main metrics that are claimed, if any are.

    The standard is the protocol that the user names, or that the files call for.
    """
    claim = search.trials.claims[main_claim(search.trials.claims)]
    values = standard_values(search)
    main = {name: value for name, value in values.items() if name in ("AP", "AP50")} or values
    if main:
        given = " and ".join(f"{name} {_as_claimed(v, claim)}" for name, v in main.items())
        yield f"The standard, {search.protocols[0].name}, gives {given}."


def _against_the_standard(
    search: Search, claim: Claim, value: float | None, parts: Sequence[GapPart]
) -> Iterator[str]:
    """Say what the standard protocol gives for the main claim, and what makes up the gap to it.

    The standard is the protocol that the user names, or that the files call for. ``value`` is its
    value, or ``None`` if it has none for this claim. ``parts`` has what each convention or mistake
    of the match adds.
    """
    standard = search.protocols[0].name
    if value is None:
        yield from _standard_sentence(search)
    elif not parts:
        yield f"The standard, {standard}, gives the same on these files."
    else:
        yield f"On the same files the standard, {standard}, gives {_as_claimed(value, claim)}."
        largest = sorted(parts, key=lambda part: -abs(part.delta))
        shown = [part for part in largest if abs(part.delta) >= _shown_unit(claim) / 2]
        named = [f"{part.words} ({_as_claimed(part.delta, claim, '+')})" for part in shown]
        if named:
            yield f"The gap comes from {_listed(named)}."


def _evaluator_in_words(search: Search, trial: Trial, match: AuditMatch) -> str:
    """Describe the evaluator of a match, giving each fitted setting as the interval that fits."""
    name = trial.explanation.name
    text = f"the rules of {name}"
    if name in PROTOCOLS and search.evaluation.version and name in search.suggested:
        text += f" (the log names {search.evaluation.tool} {search.evaluation.version})"
    elif name in PROTOCOLS:
        text += f" ({PROTOCOLS[name].stands_for})"
    causes = [_cause_in_words(cause, match) for cause in trial.explanation.causes]
    if match.repairs:
        causes.append(f"after the repair of {' and '.join(match.repairs)}")
    return f"{text}, {_listed(causes)}" if causes else text


def _cause_in_words(cause: Cause, match: AuditMatch) -> str:
    """Describe one cause, as it follows the name of a protocol in a sentence."""
    if cause.number is not None:
        interval: Span = match.fitted[cause.parameter]
        low, high = interval
        setting = f"of {low:g}" if low == high else f"between {low:g} and {high:g}"
        return f"with {SETTINGS_IN_WORDS[cause.name]} {setting}"
    if not cause.mistakes:
        return cause.label
    labels = " and ".join(one.label for one in cause.mistakes)
    if cause.kind == "mistake":
        return f"with the mistake {labels}"
    return f"with the tool's own {labels}" if cause.kind == "tool" else f"with a {labels}"


def _quoted(claim: Claim, metric: str | None = None) -> str:
    """Quote a claim, as in "AP50 of 72.2"."""
    return f"{_claim_name(claim, metric)} of {claim.text}"


def _claim_name(claim: Claim, metric: str | None) -> str:
    """Return a claim's name, adding "(AP50)" if an unspecified mAP was taken to mean that."""
    return f"{claim.name} ({metric})" if claim.metric is None and metric == "AP50" else claim.name


def _shown_unit(claim: Claim) -> float:
    """Return the precision for values printed beside a claim: its own, within 3 to 6 places."""
    return 10.0 ** -min(max(decimals(claim), 3), 6)


def _as_claimed(value: float | None, claim: Claim, sign: str = "") -> str:
    """Write a value on the scale of a claim, and with about as many digits."""
    if value is None:
        return number(None)
    if claim.metric in COUNTS:
        return f"{value:{sign},.0f}"
    places = decimals(replace(claim, unit=_shown_unit(claim)))
    if claim.percent:
        return f"{100 * value:{sign}.{places - 2}f}" + ("%" if "%" in claim.text else "")
    return f"{value:{sign}.{places}f}"


def _listed(items: Sequence[str]) -> str:
    """Join phrases as in "a, b and c"."""
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"
