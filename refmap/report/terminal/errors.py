"""An error analysis, as tables for a terminal."""

from refmap.analysis.explain.errors import ErrorAnalysis, ErrorCost
from refmap.analysis.figures import number
from refmap.report.terminal.console import say, table

MEANINGS = {
    "localisation": "the right class, but too little overlap",
    "class": "enough overlap, but the wrong class",
    "both": "the wrong class, and too little overlap",
    "duplicate": "on an object that was already found",
    "background": "near no object to find",
    "missed": "not detected, even loosely or as another class",
    "false-positives": "the first five kinds, all removed",
    "false-negatives": "every object that was not found",
}


def print_errors(analysis: ErrorAnalysis, measure: str) -> None:
    """Print each class's counts of errors, and then each kind's count and gain in AP."""
    say(f"Background {measure} {analysis.background} [errors.background]")
    if analysis.background > analysis.iou:
        say("That is above the threshold, so no error can be localisation or both (--background).")
    say()
    rows = [
        [name, *(f"{costs[kind].count:,}" for kind in analysis.kinds)]
        for name, costs in analysis.per_class.items()
    ]
    table(["class", *analysis.kinds], rows)
    say(f"\nAP{analysis.size} at {measure} {analysis.iou} is {number(analysis.ap)}\n")
    costs = {**analysis.kinds, **analysis.totals}
    rows = [[kind, f"{c.count:,}", _gain(c), MEANINGS[kind]] for kind, c in costs.items()]
    table(["error", "count", "AP gain", "meaning"], rows, align="lrrl")
    if cut := analysis.max_detections:
        say(
            f"\nMax detections, not the model, account for {cut.objects:,} of the false negatives:"
            f"\nthe protocol scores at most {cut.limit}."
            f"\nWith the convention {cut.setting}, AP{analysis.size} is {number(cut.ap)}."
        )
    say("\nEach gain comes from fixing that kind alone, so the gains do not add up [errors.gain].")
    if any(cost.gain is None for cost in costs.values()):
        say("A gain is undefined where no object is left to find, before or after the fix.")


def _gain(cost: ErrorCost) -> str:
    """Write the gain in AP from a fix with its sign, or say that it is undefined."""
    return number(None) if cost.gain is None else f"{float(cost.gain):+z.6f}"
