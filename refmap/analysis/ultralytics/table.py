"""All that a YOLO validator gives beside AP, for the detections of any model."""

from dataclasses import replace

from refmap.analysis.ultralytics.best_f1 import best_f1
from refmap.analysis.ultralytics.confusion import confusion_matrix
from refmap.kernel.dataset import Dataset
from refmap.kernel.evaluate import Result
from refmap.steps.settings import release_of
from refmap.yolo_facts import YoloTable


def yolo_table(dataset: Dataset, result: Result) -> YoloTable | None:
    """Compute P, R, F1 and the confusion matrix; ``None`` unless the protocol is a YOLO release's.

    ``dataset`` is the one that was loaded, since the matrix needs its boxes as they were saved.
    """
    protocol = result.protocol
    if not protocol.yolo_release:
        return None
    table = best_f1(result, smoothed=release_of(protocol).smooths_f1)
    return table and replace(table, confusion_matrix=confusion_matrix(dataset, protocol))
