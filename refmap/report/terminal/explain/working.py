"""A class's AP, term by term, for a terminal."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from refmap.analysis.explain.ap_sum import RAMP, Term, ap_terms
from refmap.analysis.explain.explanation import ClassExplanation
from refmap.analysis.figures import number
from refmap.conventions import Protocol
from refmap.kernel.arithmetic import Number
from refmap.kernel.curve import Curve
from refmap.report.terminal.console import fraction, say, table

WEIGHTS = {
    "all-point": "Each true positive adds 1/{objects} of recall, times the {curve} there",
    "11-point": "Each of 11 recall levels adds 1/11 of the {curve} where recall first reaches it",
    "101-point": (
        "Each of 101 recall levels adds 1/101 of the {curve} where recall first reaches it"
    ),
    "trapezoid": (
        "Each of 100 steps of recall adds 1/100 of the mean of the heights at its two ends,\n"
        "on the line from (0, 1) through the {curve}"
    ),
    "linear": (
        "Each true positive adds 1/{objects} of recall, times the mean of the {curve}\n"
        "before and after it"
    ),
}


def with_fraction(value: Number | None) -> str:
    """Write a metric as a number and a percentage, and in exact arithmetic as a fraction too."""
    if value is None:
        return number(value)
    exactly = f", exactly {fraction(value)}" if fraction(value)[:1].isdigit() else ""
    return f"{number(value)} ({float(value):.2%}{exactly})"


def print_working(one: ClassExplanation, protocol: Protocol, limit: int | None) -> None:
    """Print the terms of a class's AP and their sum. Terms of equal precision share a row."""
    if not one.terms:
        if one.counted_truths == 0:
            why = "No ground truth counts, so there is no recall [evaluate.undefined]"
        else:
            why = "No detection is a true positive, so recall stays at 0 [average.ap]"
        say(f"{why}: AP is {with_fraction(one.ap)}")
        return
    if protocol.envelope:
        curve = "envelope"
        say("The envelope is the best precision at a rank or any later one [curve.envelope].")
    else:
        curve = "precision"
        say("This protocol reads the raw precision, with no envelope [average.raw].")
    weights = WEIGHTS[protocol.integration].format(objects=one.counted_truths, curve=curve)
    say(f"{weights} [average.{protocol.integration}].")
    if any(term.clause == RAMP for term in one.terms):
        end = "at recall 1" if protocol.ramp_end == "one" else "0.01 further on"
        say(f"Past the last recall, a line runs down to precision 0 {end} [{RAMP}].")
    say()

    def row_of(term: Term) -> object:
        # No two heights on the ramp are equal, and their rows would crowd out the curve's.
        return RAMP if term.clause == RAMP and limit else (term.rank, term.precision, term.clause)

    runs = [list(run) for _, run in groupby(one.terms, row_of)]
    rows = [_row(run, one.counted_truths, protocol) for run in runs[:limit]]
    if rest := runs[len(rows) :]:
        value = sum(term.value for run in rest for term in run)
        more = f"{len(rest):,} more rows (--all)"
        rows.append([_span(rest[0][0], rest[-1][-1]), "", "", more, number(value), ""])
    table(["recall", "weight", curve, "from", "term", "clause"], rows, align="lrrlrl")
    say(f"\nAP is the sum of the terms: {with_fraction(one.ap)}")


def _row(run: Sequence[Term], objects: int, protocol: Protocol) -> list[str]:
    """Fill one row of the table of AP's terms, for a run of terms that share a precision."""
    first = run[0]
    by_rank = protocol.integration in ("all-point", "linear")
    parts = objects if by_rank else round(1 / first.weight)
    share = float(sum(term.weight for term in run) * parts)
    weight = (
        f"{round(share)}/{parts}" if abs(share - round(share)) < 1e-6 else number(share / parts)
    )
    if first.rank is not None:
        height, source = f"{round(first.precision * first.rank)}/{first.rank}", f"rank {first.rank}"
    elif first.clause == RAMP:
        height, source = number(sum(term.precision for term in run) / len(run)), "the ramp's mean"
    elif protocol.integration in ("trapezoid", "linear"):
        height, source = number(first.precision), "the line"
    else:
        height, source = "0", "never reached"
    value = number(sum(term.value for term in run))
    return [_span(first, run[-1]), weight, height, source, value, first.clause]


def _span(first: Term, last: Term) -> str:
    """Write the range of recall that a run of terms covers."""
    low, high = (f"{float(end):.4g}" for end in (first.recall_from, last.recall_to))
    return low if low == high else f"{low} to {high}"


def print_grid_effects(one: ClassExplanation, curve: Curve | None, protocol: Protocol) -> None:
    """Name each recall level whose rounding gives another precision than a sum by hand would."""
    if curve is None:
        return
    by_pencil = ap_terms(curve, replace(protocol, recall_grid="decimal"))
    for term, decimal in zip(one.terms, by_pencil, strict=True):
        if term.rank != decimal.rank:
            say(
                f"Floating point computes the recall level {decimal.recall_to} as {term.recall_to},"
                f" so a recall of exactly {decimal.recall_to}\n"
                f"{'does not reach' if term.recall_to > decimal.recall_to else 'passes'} it. That"
                f" moves its height from {number(decimal.precision)} to {number(term.precision)}."
                " --exact avoids this [arithmetic.grids]."
            )
