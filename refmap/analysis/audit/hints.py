"""What else a reader should know about an audit's outcome, as notices."""

from collections.abc import Iterator, Sequence

from refmap.analysis.audit import questions
from refmap.analysis.audit.claimed import SHAPES
from refmap.analysis.audit.fit import distance, fit
from refmap.analysis.audit.investigation import Investigation
from refmap.analysis.audit.laws.check import check_laws
from refmap.analysis.audit.results import AuditMatch, EvaluationAudit
from refmap.analysis.figures import number
from refmap.analysis.variants.measure import Question
from refmap.conventions import TEN_THRESHOLDS
from refmap.formats.logs.claims import COUNTS, RATIOS
from refmap.formats.readers.unjoined import some
from refmap.kernel.dataset import Dataset, Notice
from refmap.kernel.evaluate import metrics_of

FEWEST_DIGITS = 0.001  # a coarser number fits some other metric too often
MOST_RENAMED = 3


def other_name(investigation: Investigation) -> Notice | None:
    """A few claims that a protocol gives, but as other metrics than they say."""
    evaluation, trials = investigation.evaluation, investigation.trials
    claims = evaluation.claims
    plain = all(c.value and c.unit <= FEWEST_DIGITS and not c.class_name for c in claims)
    plain &= not any(claim.metric in (*COUNTS, *RATIOS) for claim in claims)
    if len(claims) > MOST_RENAMED or not plain:
        return None
    for place, variant in enumerate(investigation.plan.protocols):
        # Of the other protocols, only the two headline numbers are ever confused.
        names = list(metrics_of(variant.base)) if place == 0 else questions.headlines(variant.base)
        asked = {
            name: q for name in names if (q := questions.question(variant, name, None, evaluation))
        }
        values = dict(zip(asked, trials.work.measure(list(asked.values())), strict=True))
        really = [
            next(
                (name for name, v in values.items() if fit(c, v.point.get(None)) == "rounded"), None
            )
            for c in claims
        ]
        if all(really):
            ten = " over IoU 0.5:0.95" * (variant.base.thresholds == TEN_THRESHOLDS)
            sentences = [
                f"The claim {claim.name}={claim.text} is {variant.name}'s {name}"
                f"{ten * (name == 'AP')}, not its {claim.metric or 'AP or AP50'}"
                + (f", which is {number(own.point.get(None))}." if own else ".")
                for claim, name in zip(claims, really, strict=True)
                for own in [values.get(claim.metric or "")]
                if name != claim.metric
            ]
            return Notice("other-metric", " ".join(sentences))
    return None


def about_a_miss(investigation: Investigation, found: EvaluationAudit) -> Iterator[Notice]:
    """Why nothing fits, as far as that is known."""
    where = _where(found)
    for law in check_laws(investigation.evaluation):
        if law.verdict == "impossible":
            message = f"No detections can give the numbers{where}: {law.statement}"
            yield Notice("impossible-claims", message)
            break
    if investigation.leads:
        why = "so wide a range" if found.nearest[0].ranges else "a search this deep"
        yield Notice(
            "weak-fit",
            f"{found.nearest[0].variant.label} fits, but {why} fits too many invented"
            " numbers for that to be evidence. More digits, metrics or class rows would settle it.",
        )
    elif within := investigation.undecided():
        yield Notice(
            "not-in-saved-files",
            f"Under {within.variant.name}, a run that saved these files can have printed the"
            f" numbers{where}, but too few fit exactly to call it a match. {within.notes[0]}",
        )
    elif found.nearest:
        yield Notice("not-reproduced", _nearest_miss(found.nearest[0], where))
    else:
        metrics = some(dict.fromkeys(claim.metric for claim in found.claims), 13)
        message = f"No protocol for these files has all of {metrics}: the log is of another kind."
        yield Notice("not-reproduced", message)


def _nearest_miss(nearest: AuditMatch, where: str) -> str:
    missed = [(c, r) for c, r in zip(nearest.claims, nearest.readings, strict=True) if not r.fit]
    claim, reading = max(missed, key=lambda m: (not m[0].class_name, distance(m[0], m[1].value)))
    value = f"{reading.value or 0:,.0f}" if claim.metric in COUNTS else number(reading.value)
    if claim.percent and reading.value is not None:
        value = number(100 * reading.value, 4)
    is_far = distance(claim, reading.value) > 0.02 and 2 * len(missed) > len(nearest.claims) > 2
    return (
        f"Nothing gives the numbers{where}. The nearest, {nearest.variant.label}, misses"
        f" {len(missed)} of {len(nearest.claims)}: {claim.name} is {value}, not {claim.text}."
        + " The log seems to be of other files: another split, model or epoch."
        * is_far
    )


def _where(found: EvaluationAudit) -> str:
    of = f" for {SHAPES[found.task]}" if found.task and found.task != "box" else ""
    return f"{of} at line {found.line}" if found.line else f"{of} that are claimed"


def about_a_match(
    investigation: Investigation, found: EvaluationAudit, dataset: Dataset
) -> Iterator[Notice]:
    """What the first match leaves open, and whether it is the wrong benchmark's protocol."""
    first = found.matches[0]
    if repair := investigation.repair:
        yield Notice(
            "garbled-input",
            f"The files do not give the claim as they are, but do after a repair. {repair.summary}"
            " See `refmap diagnose`.",
        )
    pairs = zip(first.claims, first.readings, strict=True)
    if lost := [claim.name for claim, reading in pairs if reading.fit == "saved-files"]:
        yield Notice(
            "not-in-saved-files",
            f"The saved files cannot give {some(lost)}; each lies in the range that they allow."
            f" {' '.join(first.notes)}",
        )
    suggested = [
        one.name
        for one in investigation.plan.protocols
        if one.name in investigation.trials.suggested
    ]
    if found.version and suggested and first.protocol not in suggested:
        message = f"The log names {found.tool} {found.version}, but {suggested[0]} fits less well."
        yield Notice("other-version", message)
    yield from _other_benchmark(investigation, first, dataset)


def _other_benchmark(
    investigation: Investigation, first: AuditMatch, dataset: Dataset
) -> Iterator[Notice]:
    """Such as an LVIS set that was scored as COCO."""
    own = [one for one in investigation.plan.protocols if one.base.verified_only]
    own = [one for one in own if one.name.startswith(dataset.benchmark or "")]
    if own and dataset.benchmark and not first.variant.protocol.verified_only:
        asked = Question(own[0].base, (), metrics_of(own[0].base)["AP"])
        value = investigation.trials.work.measure([asked])[0].point.get(None)
        name = "LVIS" if dataset.benchmark.startswith("lvis") else "Open Images"
        rules = "COCO" if first.protocol.startswith("coco") else first.protocol
        yield Notice(
            "other-benchmark",
            f"This is an {name} set scored as {rules}: detections of classes that were not"
            f" verified count as false. Its own protocol, {own[0].name}, gives AP {number(value)}.",
        )


def about_siblings(total: int, found: Sequence[EvaluationAudit], searched: int) -> Iterator[Notice]:
    """Which of a log's evaluations of one kind fit."""
    if total > 1:
        kind = f"{total:,} evaluations of {SHAPES[found[0].task or 'box']} by {found[0].tool}"
        lines = some(one.line for one in found if one.matches)
        outcome = f"These files fit the numbers at line {lines}." if lines else "None fits."
        if not lines and searched < total:
            outcome += (
                f" Changes and mistakes were tried on the last and the {searched - 1} nearest."
            )
        if not lines and found[0].tool in questions.YOLO_TOOLS:
            outcome += (
                " Training validates in half precision and in other batches, so a later `val`"
                " seldom equals any epoch; give the table that `val` printed."
            )
        yield Notice("several-summaries", f"The log holds {kind}. {outcome}")
