"""Seeded runs whose true origin is known: files, an evaluator, and the claims that it printed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from refmap.analysis.audit import questions
from refmap.analysis.audit.causes import Catalogue, Explanation, is_slight
from refmap.analysis.variants.measure import Evaluator
from refmap.formats.logs.claims import PrintedEvaluation, printed
from refmap.kernel.dataset import subset, take
from refmap.lookup import get_protocol
from tests.scenes import CROWD, DIFFICULT, PLAIN, scene

TOOLS = (
    "coco",
    "coco",
    "cartucho",
    "cartucho",
    "voc2007",
    "mmdet",
    "yolov5",
    "ultralytics-8.4.176",
)
SUMMARY_LINES = {
    "AP": ("0.50:0.95", "all", 100),
    "AP50": ("0.50", "all", 100),
    "AP75": ("0.75", "all", 100),
    "APs": ("0.50:0.95", "small", 100),
    "APm": ("0.50:0.95", "medium", 100),
    "APl": ("0.50:0.95", "large", 100),
    "AR1": ("0.50:0.95", "all", 1),
    "AR10": ("0.50:0.95", "all", 10),
    "AR100": ("0.50:0.95", "all", 100),
    "ARs": ("0.50:0.95", "small", 100),
    "ARm": ("0.50:0.95", "medium", 100),
    "ARl": ("0.50:0.95", "large", 100),
}


def detector_output(seed):
    """The files of a plausible run: 15 to 60 images, 2 to 8 classes, and a noisy detector."""
    rng = np.random.default_rng(seed)
    classes, looseness = int(rng.integers(2, 9)), rng.uniform(0.06, 0.16)
    box_digits, score_digits = rng.choice([0, 2]), rng.choice([3, 5, 6])
    flag, lowest_score = rng.choice([PLAIN, DIFFICULT, CROWD]), rng.choice([0.001, 0.001, 0.05])

    def box():
        corner, size = rng.uniform(0, 400, 2), np.exp(rng.uniform(2.5, 5.3) + rng.normal(0, 0.3, 2))
        return np.append(corner, corner + size).round(box_digits)

    def near(truth):
        error = rng.normal(0, looseness * rng.choice([0.5, 1, 2]), 4)
        moved = np.array(truth[:4]) + error * np.tile(np.subtract(truth[2:4], truth[:2]), 2)
        moved[2:] = np.maximum(moved[2:], moved[:2] + 2)
        label = truth[4] if rng.random() < 0.92 else rng.integers(classes)
        score = rng.beta(4, 1.5) * np.exp(-2 * np.abs(error).mean())
        return [*moved.round(box_digits), label, score]

    def image():
        truths = []
        for _ in range(rng.poisson(4)):
            own = box()
            area = np.prod(own[2:] - own[:2]) * rng.uniform(0.5, 1)
            truths.append(
                [*own, rng.integers(classes), flag if rng.random() < 0.08 else PLAIN, area]
            )
        found = [near(truth) for truth in truths for _ in range(rng.choice([0, 1, 1, 1, 1, 2, 3]))]
        found += [[*box(), rng.integers(classes), rng.beta(1, 4)] for _ in range(rng.poisson(3))]
        found = [[*row[:5], round(row[5], score_digits)] for row in found if row[5] > lowest_score]
        return truths, found if rng.random() > 0.04 else []

    dataset = scene(*(image() for _ in range(rng.integers(15, 61))), classes=classes)
    return replace(dataset, classes=tuple(f"class{name}" for name in dataset.classes))


def planted_cause(dataset, tool, rng):
    """One cause of the catalogue for a tool. Choices, conventions and mistakes are as likely."""
    catalogue, protocol = Catalogue(dataset, frozenset()), get_protocol(tool)
    kind = rng.choice(["choice", "convention", "mistake"])
    if kind == "choice" and rng.random() < 0.2:  # a cut-off that is not one of the usual ones
        return next(catalogue.parameters(protocol)).set_to(int(rng.integers(11, 70)) / 100)
    by_name = {}
    for cause in catalogue.causes(protocol):
        if cause.kind == kind and not is_slight(cause):
            by_name.setdefault(cause.name, []).append(cause)
    settings = by_name[rng.choice(sorted(by_name))]
    return settings[rng.integers(len(settings))]


def _some_images(dataset, rng):
    kept = [name for name in dataset.images if rng.random() < 0.9]
    return subset(dataset, kept, None)


def _another_epoch(dataset, rng):
    found = dataset.detections
    score = np.clip(found.score + rng.normal(0, 0.03, len(found)), 0, 1)
    box = found.box + np.tile(rng.normal(0, 0.7, (len(found), 2)), 2)
    return replace(dataset, detections=replace(found, score=score, box=box))


def _without_small_objects(dataset, rng):
    sides = dataset.truths.box[:, 2:] - dataset.truths.box[:, :2]
    return replace(dataset, truths=take(dataset.truths, sides.min(axis=1) > rng.uniform(10, 20)))


def _clipped_detections(dataset, rng):
    box = np.clip(dataset.detections.box, 0, rng.uniform(420, 500))
    return replace(dataset, detections=replace(dataset.detections, box=box))


def _padded_detections(dataset, rng):
    box = dataset.detections.box + np.array([-1, -1, 1, 1]) * rng.uniform(0.3, 2)
    return replace(dataset, detections=replace(dataset.detections, box=box))


def _a_cut_off_for_each_class(dataset, rng):
    found = dataset.detections
    kept = found.score > rng.uniform(0.1, 0.6, len(dataset.classes))[found.label]
    return replace(dataset, detections=take(found, kept))


# Honest ways to score that refmap has no name for, each as what the evaluator saw in the files.
UNKNOWN_RULES = (
    *(_some_images, _another_epoch, _without_small_objects),
    *(_clipped_detections, _padded_detections, _a_cut_off_for_each_class),
)


class Printer(NamedTuple):
    """An evaluator on some files, which can print its numbers in several forms."""

    evaluator: Evaluator
    explanation: Explanation

    def values(self, metric):
        """One metric for each class that has it, and under None for all classes."""
        if metric == "mAP":
            metric = questions.main_metrics(self.explanation.variant.protocol)[0]
        evaluation = PrintedEvaluation(claims=(printed(metric, "0"),))
        asked = questions.question(self.explanation.variant, metric, evaluation)
        if asked is None:
            raise LookupError(f"{self.explanation.label} has no {metric}")
        values = self.evaluator.measure([asked])[0].values
        return {name: value for name, value in values.items() if value is not None}

    def typed(self, metrics, digits, rows=False):
        """Claims as a person copies them, with or without a row for each class."""
        return [
            f"{name + '/' if name else ''}{metric}={value:.{digits}f}"
            for metric in metrics
            for name, value in self.values(metric).items()
            if rows or name is None
        ]

    def log(self):
        """What the tool itself prints: pycocotools' summary, Cartucho's file, or YOLO's table."""
        if self.explanation.name == "coco":
            return self._coco_summary()
        if self.explanation.base.yolo_release:
            return self._yolo_table()
        if self.explanation.name == "cartucho":
            return self._cartucho_results()
        raise LookupError(f"{self.explanation.name} prints no log here")

    def _coco_summary(self):
        words = {"AP": "Average Precision  (AP)", "AR": "Average Recall     (AR)"}
        return "".join(
            f" {words[metric[:2]]} @[ IoU={iou:<9} | area={area:>6} | maxDets={most:>3} ] ="
            f" {self.values(metric).get(None, -1):.3f}\n"
            for metric, (iou, area, most) in SUMMARY_LINES.items()
        )

    def _yolo_table(self):
        columns = [self.values(metric) for metric in ("objects", "P", "R", "AP50", "AP")]
        headings = "Images", "Instances", "Box(P", "R", "mAP50", "mAP50-95)"
        lines = [f"{'Class':>22}" + "".join(f"{heading:>11}" for heading in headings)]
        for name in [None, *filter(None, columns[-1])]:
            objects, *ratios = (column[name] for column in columns)
            counts = f"{name or 'all':>22}{self.values('images')[None]:11.0f}{objects:11.0f}"
            lines.append(counts + "".join(f"{ratio:11.3g}" for ratio in ratios))
        return "\n".join(lines) + "\n"

    def _cartucho_results(self):
        ap, objects, tp, fp = map(self.values, ("mAP", "objects", "TP", "FP"))
        names = list(filter(None, ap))
        lines = [
            "# AP and precision/recall per class",
            *(f"{100 * ap[name]:.2f}% = {name} AP " for name in names),
            f"\n# mAP of all classes\nmAP = {100 * ap[None]:.2f}%",
            "\n# Number of ground-truth objects per class",
            *(f"{name}: {objects[name]:.0f}" for name in names),
            "\n# Number of detected objects per class",
            *(
                f"{name}: {self.values('detections')[name]:.0f}"
                f" (tp:{tp[name]:.0f}, fp:{fp[name]:.0f})"
                for name in names
            ),
        ]
        return "\n".join(lines) + "\n"


# From the poorest claim to the richest.
FORMS = {
    "one number, 3 digits": lambda printer: printer.typed(["mAP"], 3),
    "one number, 4 digits": lambda printer: printer.typed(["mAP"], 4),
    "AP50 and AP75": lambda printer: printer.typed(["AP50", "AP75"], 3),
    "one number, 16 digits": lambda printer: printer.typed(["mAP"], 16),
    "class rows": lambda printer: printer.typed(["mAP"], 4, rows=True),
    "the tool's log": Printer.log,
}
