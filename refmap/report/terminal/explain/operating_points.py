"""Operating points, as a table for a terminal."""

from collections.abc import Sequence

from refmap.analysis.explain.operating_points import OperatingPoint, OperatingPoints
from refmap.analysis.figures import number
from refmap.report.terminal.console import say, table

HEADERS = [
    "class",
    "TP",
    "FP",
    "FN",
    "precision",
    "recall",
    "F1",
    "FP/image",
    "best F1",
    "at score",
]


def print_operating_points(points: OperatingPoints, classes: Sequence[str]) -> None:
    """Print these classes' counts at the chosen score, each with its best F1, then the total."""
    score = points.overall.score
    if score is None:
        kept = "with every detection kept, since no score gives an F1 above 0"
    elif points.best is not None and score == points.best.score:
        kept = f"keeping scores of at least {score}, which gives the best overall F1"
    else:
        kept = f"keeping scores of at least {score}"
    say(f"All images, {kept} [operating.cut]:\n")
    rows = [_row(name, points.per_class[name], points.best_per_class[name]) for name in classes]
    if len(points.per_class) > 1:
        rows.append(_row("(all classes)", points.overall, points.best))
    table(HEADERS, rows)


def _row(name: str, point: OperatingPoint, best: OperatingPoint | None) -> list[str]:
    """Fill the columns of ``HEADERS`` for one class, or for all of them."""
    counts = point.true_positives, point.false_positives, point.false_negatives
    return [
        name,
        *(f"{count:,}" for count in counts),
        *(number(ratio, 4) for ratio in (point.precision, point.recall, point.f1)),
        number(point.false_positives_per_image, 4),
        *(["-", "-"] if best is None else [number(best.f1, 4), str(best.score)]),
    ]
