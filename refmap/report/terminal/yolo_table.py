"""What a YOLO validator prints beside AP, as text for a terminal."""

from refmap.analysis.figures import number
from refmap.report.terminal.console import say, table
from refmap.yolo_facts import ConfusionMatrix, YoloTable

MOST_CLASSES = 12  # a wider confusion matrix no longer fits a terminal


def print_yolo_table(found: YoloTable) -> None:
    """Print the means of P, R and F1 with their confidence, then the confusion matrix."""
    means = ", ".join(f"{name} {number(value)}" for name, value in found.metrics.items())
    say(f"Mean {means}, at confidence {found.confidence:.3f}, where the mean F1 peaks.")
    if found.confusion_matrix:
        say()
        _print_confusions(found.confusion_matrix)


def _print_confusions(matrix: ConfusionMatrix) -> None:
    """Print a confusion matrix, or say where to find it if it has too many classes."""
    title = f"Confusion matrix of boxes, scores above {matrix.confidence:g}, IoU above {matrix.iou}"
    if len(matrix.classes) > MOST_CLASSES:
        say(f"{title}: too wide to print, but --json has it.")
        return
    say(f"{title}:\n")
    names = [*matrix.classes, "background"]
    rows = [[n, *(f"{c:,}" for c in row)] for n, row in zip(names, matrix.counts, strict=True)]
    table(["predicted \\ true", *names], rows)
