"""What else a reader should know about an audit's outcome, as notices."""

from collections.abc import Iterator, Sequence

from refmap.analysis.audit.claimed import SHAPES
from refmap.analysis.audit.fit import fit
from refmap.analysis.audit.laws.check import check_laws
from refmap.analysis.audit.results import AuditMatch, EvaluationAudit
from refmap.analysis.audit.search import Search
from refmap.analysis.audit.yolo_runs import YOLO_TOOLS
from refmap.analysis.figures import number
from refmap.analysis.variants.measure import Question
from refmap.conventions import TEN_THRESHOLDS
from refmap.formats.logs.claims import COUNTS, RATIOS, PrintedEvaluation
from refmap.formats.readers.unjoined import some
from refmap.kernel.dataset import Notice
from refmap.kernel.evaluate import metrics_of

COARSEST_DIGIT = 0.001  # a coarser number fits some other metric too often
PLACES_NAMED = 5


def about_a_miss(search: Search) -> Iterator[Notice]:
    """Yield a notice if unmatched claims are impossible, of no known protocol, or misnamed."""
    evaluation = search.evaluation
    where = f"at {evaluation.place}" if evaluation.place else "that are claimed"
    impossible = [law for law in check_laws(evaluation) if law.verdict == "impossible"]
    if impossible:
        message = f"No detections can give the numbers {where}: {impossible[0].statement}"
        yield Notice("impossible-claims", message)
    elif not search.plain:
        metrics = some(dict.fromkeys(claim.metric for claim in evaluation.claims), 13)
        message = f"No protocol for these files has all of {metrics}: the log is of another kind."
        yield Notice("not-reproduced", message)
    else:
        yield from _other_metric(search)


def about_other_tasks(
    found: Sequence[EvaluationAudit], printed: Sequence[PrintedEvaluation]
) -> Iterator[Notice]:
    """Yield a notice if a matched table also has impossible numbers for a task not audited."""
    audited = {(one.line or 0, one.task) for one in found}
    matched = {one.line or 0 for one in found if one.matches}
    for one in printed:
        if one.start in matched and (one.start, one.task) not in audited:
            for law in check_laws(one):
                if law.verdict == "impossible":
                    yield Notice(
                        "impossible-claims",
                        f"The same table has numbers for {SHAPES[one.task or 'box']} that no"
                        f" detections can give: {law.statement}",
                    )


def _other_metric(search: Search) -> Iterator[Notice]:
    """Yield a notice if the claims are the standard protocol's numbers under the wrong names.

    A common case is AP50 reported as AP. It is tried only on precise overall numbers.
    """
    evaluation, standard = search.evaluation, search.protocols[0].variant
    claims = evaluation.claims
    are_overall_aps = all(
        c.value
        and c.unit <= COARSEST_DIGIT
        and not c.class_name
        and c.metric not in COUNTS + RATIOS
        for c in claims
    )
    if not are_overall_aps:
        return
    asked = {n: Question(standard.protocol, (), n) for n in metrics_of(standard.protocol)}
    answers = search.trials.evaluator.measure(list(asked.values()))
    values = {name: answer.values[None] for name, answer in zip(asked, answers, strict=True)}
    sentences = []
    for claim in claims:
        fitting = [name for name, value in values.items() if fit(claim, value) == "rounded"]
        if not fitting:
            return
        if claim.metric not in fitting:
            is_mean = fitting[0] == "AP" and standard.base.thresholds == TEN_THRESHOLDS
            name = "AP over IoU 0.5:0.95" if is_mean else fitting[0]
            own = f", which is {number(values[claim.metric])}" if claim.metric in values else ""
            sentences.append(
                f"The claim {claim.name}={claim.text} equals {standard.name}'s {name}, not its"
                f" {claim.metric or 'AP or AP50'}{own}."
            )
    if sentences:
        yield Notice("other-metric", " ".join(sentences))


def about_a_match(search: Search, found: EvaluationAudit) -> Iterator[Notice]:
    """Yield notices on the best match: claims that fit only by a range, or a surprising tool.

    The tool surprises if it is not the release that the log names, or not the benchmark's own.
    """
    if not found.matches:
        return
    first = found.matches[0]
    pairs = zip(first.claims, first.readings, strict=True)
    if lost := [claim.name for claim, reading in pairs if reading.fit == "saved-files"]:
        yield Notice(
            "not-in-saved-files",
            f"The saved files cannot give {some(lost)}; each lies in the range that they allow."
            f" {' '.join(first.notes)}",
        )
    suggested = search.named(search.plain)
    if found.version and suggested and first.protocol not in search.suggested:
        name = suggested[0].explanation.name
        message = f"The log names {found.tool} {found.version}, but {name} does not fit."
        yield Notice("other-version", message)
    yield from _other_benchmark(search, first)


def _other_benchmark(search: Search, first: AuditMatch) -> Iterator[Notice]:
    """Yield a notice if an LVIS or Open Images set was scored as if all classes were annotated."""
    benchmark = search.trials.evaluator.dataset.benchmark
    if benchmark is None or first.variant.protocol.verified_only:
        return
    own = [one for one in search.protocols if one.base.verified_only]
    if own := [one for one in own if one.name.startswith(benchmark)]:
        (answer,) = search.trials.evaluator.measure([Question(own[0].base, (), "AP")])
        name = "LVIS" if benchmark.startswith("lvis") else "Open Images"
        rules = "COCO" if first.protocol.startswith("coco") else first.protocol
        yield Notice(
            "other-benchmark",
            f"This is an {name} set scored as {rules}: detections of classes that were not"
            f" verified count as false. Its own protocol, {own[0].name}, gives AP"
            f" {number(answer.values[None])}.",
        )


def about_siblings(total: int, found: Sequence[EvaluationAudit]) -> Iterator[Notice]:
    """Yield a notice of which of a log's ``total`` evaluations match, if it has several."""
    if total == 1:
        return
    first = found[0]
    kind = f"{total:,} evaluations of {SHAPES[first.task or 'box']}"
    kind += f" by {first.tool}" if first.tool else ""
    if first.matches:
        places = ", ".join(str(one.place) for one in found[:PLACES_NAMED])
        outcome = f"These files give the numbers at {places}."
    else:
        outcome = "None matches. Causes were tried on the last and on the nearest."
        if first.tool in YOLO_TOOLS:
            outcome += (
                " Training validates in half precision and in other batches, so a later `val`"
                " seldom equals any epoch; give the table that `val` printed."
            )
    yield Notice("several-summaries", f"The log holds {kind}. {outcome}")
