"""The one scene of the tutorial and the specification, and the reference's answers for it."""

from dataclasses import dataclass, field, replace
from typing import Any

from refmap.conventions import Protocol
from refmap.reference import curve, overlap
from refmap.reference.arithmetic import Number
from refmap.reference.dataset import Box, Dataset, Detection, GroundTruth
from refmap.reference.evaluation import Evaluation, evaluate_dataset
from refmap.reference.matching import Decision

Corners = tuple[float, float, float, float]
DEFAULTS = Protocol()


@dataclass(frozen=True)
class Scene:
    """Ground truth and detections by name, each as the fields of the reference's record."""

    boxes: dict[str, dict[str, Any]]
    known: dict[str, Any] = field(default_factory=dict)  # what LVIS knows of images and classes

    def but(self, name: str, **changes: Any) -> "Scene":
        return replace(self, boxes=self.boxes | {name: self.boxes[name] | changes})

    def knowing(self, **known: Any) -> "Scene":
        return replace(self, known=known)

    def corners(self, name: str) -> Corners:
        corners: Corners = self.boxes[name]["box"]
        return corners

    def dataset(self) -> Dataset:
        truths, detections = [], []
        for record, fields in enumerate(self.boxes.values()):
            given = {"image": "1", **fields, "box": Box(fields["box"], "corners")}
            if "score" in fields:
                detections.append(Detection(record, **given))
            else:
                truths.append(GroundTruth(record, **given))
        labels = {fields["label"]: fields["label"] for fields in self.boxes.values()}
        return Dataset({"1": "1", "2": "2"}, labels, truths, detections, **self.known)

    def run(self, protocol: Protocol = DEFAULTS, **changes: Any) -> Evaluation:
        return evaluate_dataset(self.dataset(), replace(protocol, **changes))

    def ap(self, label: str = "cat", protocol: Protocol = DEFAULTS, **changes: Any) -> Number:
        """A class's AP at the lowest threshold."""
        value = next(iter(self.run(protocol, **changes).tables["AP"][label].values()))
        assert value is not None
        return value

    def decisions(self, at: float = 0.5, **changes: Any) -> dict[str, Decision]:
        """Each detection's, in ranked order; in the first size range if there are any."""
        changes = {"thresholds": (at,)} | changes
        sizes = next(iter(changes.get("size_ranges", ())), None)
        decided = self.run(**changes).decisions[sizes, at]
        return {self.name(detection): decided[detection] for detection in decided}

    def name(self, item: GroundTruth | Detection) -> str:
        return list(self.boxes)[item.record]

    def iou(self, a: str, b: str, **changes: Any) -> Number:
        protocol = replace(DEFAULTS, **changes)
        first, second = (rectangle(self.corners(name), protocol) for name in (a, b))
        return overlap.iou(first, second, protocol)

    def curve(self, label: str = "cat") -> curve.Curve:
        decisions = self.decisions()
        outcomes = [decisions[d].outcome for d in decisions if self.boxes[d]["label"] == label]
        truths = sum(truth.label == label for truth in self.dataset().truths)
        return curve.precision_recall(outcomes, truths, DEFAULTS)


def rectangle(corners: Corners, protocol: Protocol = DEFAULTS) -> overlap.Rectangle:
    return overlap.rectangle(Box(corners, "corners"), protocol)


def cats(truths: list[Corners], detections: list[Corners]) -> Scene:
    """Another scene, of one class. The detections are given in ranked order."""
    boxes: dict[str, dict[str, Any]] = {}
    for n, box in enumerate(truths, start=1):
        boxes[f"T{n}"] = {"label": "cat", "box": box}
    for n, box in enumerate(detections, start=1):
        boxes[f"D{n}"] = {"label": "cat", "box": box, "score": 1 / n}
    return Scene(boxes)


SCENE = Scene(
    {
        "T1": {"label": "cat", "box": (10, 10, 50, 50)},
        "T2": {"label": "cat", "box": (70, 10, 110, 50)},
        "T3": {"label": "cat", "box": (130, 10, 170, 50)},
        "T4": {"label": "cat", "box": (20, 80, 40, 100)},
        "T5": {"label": "dog", "box": (90, 75, 140, 115)},
        "D1": {"label": "cat", "box": (14, 14, 54, 54), "score": 0.9},
        "D2": {"label": "cat", "box": (8, 8, 48, 48), "score": 0.8},
        "D3": {"label": "cat", "box": (72, 12, 108, 48), "score": 0.7},
        "D4": {"label": "cat", "box": (135, 15, 175, 55), "score": 0.6},
        "D5": {"label": "cat", "box": (23, 83, 37, 97), "score": 0.5},
        "D6": {"label": "dog", "box": (92, 79, 137, 111), "score": 0.4},
    }
)
# The interactive figure. COCO's matching makes D2 a true positive, and the +1 makes D4 one.
SIDE_BY_SIDE = Scene(
    {
        "T1": {"label": "cat", "box": (12, 22, 72, 82)},
        "T2": {"label": "cat", "box": (32, 24, 92, 84)},
        "T3": {"label": "cat", "box": (115, 12, 165, 52)},
        "T4": {"label": "cat", "box": (125, 80, 145, 100)},
        "D1": {"label": "cat", "box": (6, 30, 66, 90), "score": 0.9},
        "D2": {"label": "cat", "box": (20, 16, 80, 76), "score": 0.8},
        "D3": {"label": "cat", "box": (120, 17, 170, 57), "score": 0.7},
        "D4": {"label": "cat", "box": (126, 81, 140, 95), "score": 0.6},
    }
)
