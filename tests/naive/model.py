"""A deliberately naive evaluator, written from the specification alone.

It imports nothing from refmap and uses no arrays: every clause is a method with plain loops, so a
subclass can change one step. The input is a COCO truth dict and a COCO result list. The protocol is
a dict with the keys of the clause ``protocol.conventions``: a list is any sequence,
"none" is ``None``, and a size range is ``(name, low, high)``.
"""

import struct
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import pairwise

VOC2012 = {
    "pixel_inclusive": True,
    "box_form": "corners",
    "arithmetic": "float64",
    "union_epsilon": 0,
    "thresholds": [0.5],
    "threshold_grid": "decimal",
    "threshold_limit": 1,
    "threshold_test": "at-least",
    "score_tie": "input",
    "caps": None,
    "matching": "best",
    "iou_tie": "first",
    "difficult": "competes",
    "crowd": "unread",
    "size_ranges": None,
    "integration": "all-point",
    "recall_grid": "linspace",
    "ramp": False,
    "class_without_truth": "skip",
    "class_agnostic": False,
    "classes": None,
    "images": None,
}
VOC2007 = VOC2012 | {"integration": "11-point"}
COCO = VOC2012 | {
    "pixel_inclusive": False,
    "box_form": "sizes",
    "thresholds": [0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95],
    "threshold_grid": "linspace",
    "threshold_limit": 0.9999999999,
    "score_tie": "image",
    "caps": [1, 10, 100],
    "matching": "free",
    "iou_tie": "last",
    "difficult": "unread",
    "crowd": "last-resort",
    "size_ranges": [("s", 0, 1024), ("m", 1024, 9216), ("l", 9216, 10000000000)],
    "integration": "101-point",
}

HIT, MISS = "true positive", "false positive"


def evaluate(truth, detections, conventions, *, boxes="sizes"):
    """Each metric by its name, with ``None`` for undefined. ``boxes`` is the form of a ``bbox``."""
    return Model(conventions, boxes=boxes).evaluate(truth, detections)


def decisions(truth, detections, conventions, *, boxes="sizes"):
    """``{(size range's name or None, threshold): {detection: (truth or None, outcome)}}``.

    Detections and truths are given by their positions in the input.
    """
    return Model(conventions, boxes=boxes).decisions(truth, detections)


def single(number):
    return struct.unpack("f", struct.pack("f", number))[0]


def decimal(number):
    return Fraction(repr(float(number)))


@cache
def grid(decimals, kind):
    """The points that a tool computes for these decimals, which are fractions."""
    if kind == "exact":
        return list(decimals)
    if kind == "float32":
        return [single(float(point)) for point in decimals]
    if kind == "decimal" or len({high - low for low, high in pairwise(decimals)}) != 1:
        return [float(point) for point in decimals]
    m = len(decimals) - 1
    a, b, s = float(decimals[0]), float(decimals[m]), float(decimals[1] - decimals[0])
    if kind == "linspace":
        return [i * ((b - a) / m) + a for i in range(m)] + [b]
    if kind == "arange":
        return [a + i * ((a + s) - a) for i in range(m + 1)]
    if kind == "torch":
        s = single(s)
    points = [a + s * i if 2 * i < m else b - s * (m - i) for i in range(m + 1)]
    return [single(point) for point in points] if kind == "torch" else points


@cache
def recall_levels(steps, kind):
    return grid(tuple(Fraction(i, steps) for i in range(steps + 1)), kind)


@dataclass(eq=False)
class Box:
    """A truth or a detection. ``image`` and ``label`` are places in image order and class order."""

    position: int
    record: dict
    image: int
    label: int
    x1: float
    y1: float
    x2: float
    y2: float
    w: float
    h: float


class Model:
    def __init__(self, conventions, *, boxes="sizes"):
        self.conventions = conventions
        self.boxes = boxes
        self.arithmetic = conventions["arithmetic"]
        self.zero = self.constant(0)

    # Arithmetic

    def rounded(self, number):
        """The result of one operation. A double rounded to a single is the single's own result."""
        return single(number) if self.arithmetic == "float32" else number

    def constant(self, number):
        return decimal(number) if self.arithmetic == "exact" else self.rounded(float(number))

    def given(self, number):
        if self.arithmetic == "exact":
            return decimal(number)
        return float(number) if self.arithmetic == "float64" else single(number)

    def ratio(self, above, below):
        return Fraction(above, below) if self.arithmetic == "exact" else above / below

    def thresholds(self):
        """``{threshold as it is written: what overlaps are held to}``."""
        written = self.conventions["thresholds"]
        exact = self.arithmetic == "exact"
        kind = "exact" if exact else self.conventions["threshold_grid"]
        points = grid(tuple(decimal(threshold) for threshold in written), kind)
        limit = self.conventions["threshold_limit"]
        limit = decimal(limit) if exact else limit
        return {t: self.rounded(min(g, limit)) for t, g in zip(written, points, strict=True)}

    def levels(self, steps):
        exact = self.arithmetic == "exact"
        return recall_levels(steps, "exact" if exact else self.conventions["recall_grid"])

    # Data

    def images(self, truth, detections):
        """The ids of the images that take part, in image order."""
        names = {image["id"]: str(image["id"]) for image in truth["images"]}
        return self.subset(names, self.conventions["images"])

    def classes(self, truth, detections):
        """The ids of the classes that take part, in class order."""
        names = {category["id"]: category["name"] for category in truth["categories"]}
        return self.subset(names, self.conventions["classes"])

    def subset(self, names, wanted):
        for name in wanted or []:
            if name not in names.values():
                raise ValueError(f"the dataset lacks {name}")
        return [key for key in sorted(names) if wanted is None or names[key] in wanted]

    def coordinates(self, bbox):
        """``x1, y1, x2, y2, w, h``."""
        read = decimal if self.arithmetic == "exact" else float
        x1, y1, third, fourth = (read(number) for number in bbox)
        form = self.conventions["box_form"]
        if (self.boxes, form) == ("sizes", "corners"):
            third, fourth = x1 + third, y1 + fourth
        if (self.boxes, form) == ("corners", "sizes"):
            third, fourth = third - x1, fourth - y1
        if self.arithmetic in ("float32", "float32-input"):
            x1, y1, third, fourth = single(x1), single(y1), single(third), single(fourth)
        if form == "corners":
            return x1, y1, third, fourth, self.rounded(third - x1), self.rounded(fourth - y1)
        return x1, y1, self.rounded(x1 + third), self.rounded(y1 + fourth), third, fourth

    def read(self, records, images, classes):
        """The boxes that take part, in input order."""
        boxes = []
        for position, record in enumerate(records):
            if record["image_id"] in images and record["category_id"] in classes:
                image = images.index(record["image_id"])
                label = classes.index(record["category_id"])
                boxes.append(Box(position, record, image, label, *self.coordinates(record["bbox"])))
        if self.conventions["class_agnostic"]:
            boxes.sort(key=lambda box: box.label)
            for box in boxes:
                box.label = 0
        return boxes

    def by_class(self, truth, detections):
        """For each class, its truths and its detections."""
        images, classes = self.images(truth, detections), self.classes(truth, detections)
        truths = self.read(truth["annotations"], images, classes)
        found = self.read(detections, images, classes)
        return [
            ([t for t in truths if t.label == label], [d for d in found if d.label == label])
            for label in range(1 if self.conventions["class_agnostic"] else len(classes))
        ]

    def same_group(self, one, other):
        return one.image == other.image and one.label == other.label

    # Overlap

    def side(self, length):
        return self.rounded(length + 1) if self.conventions["pixel_inclusive"] else length

    def area(self, box):
        return self.rounded(self.side(box.w) * self.side(box.h))

    def clamp(self, side):
        return max(side, self.zero)

    def intersection(self, a, b):
        width = self.side(self.rounded(min(a.x2, b.x2) - max(a.x1, b.x1)))
        height = self.side(self.rounded(min(a.y2, b.y2) - max(a.y1, b.y1)))
        return self.rounded(self.clamp(width) * self.clamp(height))

    def overlap(self, detection, truth):
        shared = self.intersection(detection, truth)
        if self.is_crowd(truth):
            whole = self.area(detection)
        else:
            whole = self.rounded(self.rounded(self.area(detection) + self.area(truth)) - shared)
            if self.conventions["union_epsilon"]:
                whole = self.rounded(whole + self.constant(self.conventions["union_epsilon"]))
        return self.zero if whole == 0 else self.rounded(shared / whole)

    def detection_size(self, box):
        return self.rounded(box.w * box.h)

    def truth_size(self, box):
        stated = box.record.get("area")
        return self.detection_size(box) if stated is None else self.given(stated)

    # Ranking

    def score(self, detection):
        return self.given(detection.record["score"])

    def rank(self, detections):
        if self.conventions["score_tie"] == "image":
            detections = sorted(detections, key=lambda detection: detection.image)
        return sorted(detections, key=lambda detection: -self.score(detection))

    def places(self, ranked):
        return {
            detection: sum(self.same_group(detection, earlier) for earlier in ranked[:k])
            for k, detection in enumerate(ranked)
        }

    def largest_cap(self):
        return max(self.conventions["caps"] or [float("inf")])

    # Matching. ``sizes`` is a pair of ends, or None for all sizes.

    def is_crowd(self, truth):
        return self.conventions["crowd"] != "unread" and bool(truth.record.get("iscrowd"))

    def is_difficult(self, truth):
        return self.conventions["difficult"] != "unread" and bool(truth.record.get("difficult"))

    def out_of_range(self, size, sizes):
        return sizes is not None and (size < sizes[0] or size > sizes[1])

    def is_counted(self, truth, sizes):
        outside = self.out_of_range(self.truth_size(truth), sizes)
        return not (self.is_difficult(truth) or self.is_crowd(truth) or outside)

    def is_last_resort(self, truth, sizes):
        if self.is_difficult(truth) and self.conventions["difficult"] == "last-resort":
            return True
        return self.is_crowd(truth) or self.out_of_range(self.truth_size(truth), sizes)

    def is_reusable(self, truth):
        return self.is_difficult(truth) or self.is_crowd(truth)

    def passes(self, overlap, threshold):
        if self.conventions["threshold_test"] == "above":
            return overlap > threshold
        return overlap >= threshold

    def preferred(self, overlaps, threshold, sizes):
        """A detection's candidates, best first. ``overlaps`` has its truths in input order."""
        candidates = [truth for truth in overlaps if self.passes(overlaps[truth], threshold)]
        if self.conventions["iou_tie"] == "last":
            candidates.reverse()
        loses_ties = self.conventions["difficult"] == "loses-ties"
        return sorted(
            candidates,
            key=lambda truth: (
                self.is_last_resort(truth, sizes),
                -overlaps[truth],
                loses_ties and self.is_difficult(truth),
            ),
        )

    def choose(self, candidates, taken):
        for truth in candidates[:1] if self.conventions["matching"] == "best" else candidates:
            if self.is_reusable(truth) or truth not in taken:
                return truth
        return None

    def outcome(self, detection, truth, sizes):
        if truth is not None:
            return HIT if self.is_counted(truth, sizes) else "absorbed"
        return "out of range" if self.out_of_range(self.detection_size(detection), sizes) else MISS

    def match(self, ranked, places, overlaps, threshold, sizes):
        """``{detection: (truth or None, outcome)}``, in ranked order."""
        decided, taken, cap = {}, set(), self.largest_cap()
        for detection in ranked:
            if places[detection] >= cap:
                decided[detection] = (None, "capped")
                continue
            truth = self.choose(self.preferred(overlaps[detection], threshold, sizes), taken)
            taken.add(truth)
            decided[detection] = (truth, self.outcome(detection, truth, sizes))
        return decided

    def size_ranges(self):
        named = self.conventions["size_ranges"] or []
        return {None: None} | {n: (self.constant(lo), self.constant(hi)) for n, lo, hi in named}

    def matchings(self, truths, detections):
        """One class's places, and its decisions for each size range and threshold."""
        ranked = self.rank(detections)
        places = self.places(ranked)
        overlaps = {
            d: {t: self.overlap(d, t) for t in truths if self.same_group(d, t)} for d in ranked
        }
        thresholds = self.thresholds()
        return places, {
            (name, written): self.match(ranked, places, overlaps, threshold, sizes)
            for name, sizes in self.size_ranges().items()
            for written, threshold in thresholds.items()
        }

    def decisions(self, truth, detections):
        everything = {}
        for truths, found in self.by_class(truth, detections):
            for key, decided in self.matchings(truths, found)[1].items():
                for detection, (taken, outcome) in decided.items():
                    position = None if taken is None else taken.position
                    everything.setdefault(key, {})[detection.position] = (position, outcome)
        return everything

    # The curve and its averages

    def curve(self, hits, count):
        """Recall and precision at each rank."""
        found = [sum(hits[:k]) for k in range(1, len(hits) + 1)]
        recall = [self.ratio(tp, count) for tp in found]
        return recall, [self.ratio(tp, k) for k, tp in enumerate(found, start=1)]

    def envelope(self, precision):
        return [max(precision[k:]) for k in range(len(precision))]

    def has_ramp(self, recall):
        return self.conventions["ramp"] and recall[-1] < 1

    def past_the_end(self, recall, envelope, level):
        if self.has_ramp(recall):
            return envelope[-1] * (1 - level) / (1 - recall[-1])
        return self.zero

    def all_point(self, recall, envelope):
        total = self.zero
        for k in range(len(recall)):
            total += (recall[k] - (recall[k - 1] if k else 0)) * envelope[k]
        return total + ((1 - recall[-1]) * envelope[-1] / 2 if self.has_ramp(recall) else 0)

    def precision_at(self, recall, envelope, level):
        for k in range(len(recall)):
            if recall[k] >= level:
                return envelope[k]
        return self.past_the_end(recall, envelope, level)

    def line_at(self, recall, envelope, level):
        if level >= recall[-1]:
            return self.past_the_end(recall, envelope, level)
        r, p = [0, *recall], [1, *envelope]
        k = max(k for k in range(len(r)) if r[k] <= level)
        return p[k] + (p[k + 1] - p[k]) / (r[k + 1] - r[k]) * (level - r[k])

    def trapezoid(self, recall, envelope):
        points = [(g, self.line_at(recall, envelope, g)) for g in self.levels(100)]
        return sum((g1 - g0) * (q0 + q1) / 2 for (g0, q0), (g1, q1) in pairwise(points))

    def average_precision(self, recall, precision):
        if not recall:
            return self.zero
        envelope = self.envelope(precision)
        integration = self.conventions["integration"]
        if integration == "all-point":
            return self.all_point(recall, envelope)
        if integration == "trapezoid":
            return self.trapezoid(recall, envelope)
        levels = self.levels({"11-point": 10, "101-point": 100}[integration])
        return self.mean([self.precision_at(recall, envelope, level) for level in levels])

    def recall(self, decided, places, count, cap):
        hits = [d for d, (_, outcome) in decided.items() if outcome == HIT and places[d] < cap]
        return self.ratio(len(hits), count)

    def mean(self, values):
        defined = [value for value in values if value is not None]
        return sum(defined) / len(defined) if defined else None

    # Evaluation

    def metrics(self):
        """``{name: (thresholds, size range's name, a recall's cap or None for AP)}``."""
        thresholds = list(self.conventions["thresholds"])
        ranges = [name for name in self.size_ranges() if name is not None]
        caps = self.conventions["caps"] or []
        table = {"AP": (thresholds, None, None)}
        for name, threshold in (("AP50", 0.5), ("AP75", 0.75)):
            if threshold in thresholds:
                table[name] = ([threshold], None, None)
        table |= {f"AP{name}": (thresholds, name, None) for name in ranges}
        table |= {f"AR{cap}": (thresholds, None, cap) for cap in caps}
        return table | {f"AR{name}": (thresholds, name, max(caps)) for name in ranges if caps}

    def class_metrics(self, truths, detections):
        """Every metric of one class."""
        places, matchings = self.matchings(truths, detections)
        size_ranges = self.size_ranges()

        @cache  # Most thresholds give the same curve.
        def ap_of(hits, count):
            return self.average_precision(*self.curve(hits, count))

        def value(threshold, size_name, count, cap):
            if count == 0:
                return self.zero if self.conventions["class_without_truth"] == "zero" else None
            decided = matchings[size_name, threshold]
            if cap is not None:
                return self.recall(decided, places, count, cap)
            return ap_of(tuple(o == HIT for _, o in decided.values() if o in (HIT, MISS)), count)

        values = {}
        for name, (thresholds, size_name, cap) in self.metrics().items():
            count = sum(self.is_counted(truth, size_ranges[size_name]) for truth in truths)
            values[name] = self.mean([value(t, size_name, count, cap) for t in thresholds])
        return values

    def per_class(self, truth, detections):
        """Every metric of each class, in class order."""
        return [self.class_metrics(*boxes) for boxes in self.by_class(truth, detections)]

    def evaluate(self, truth, detections):
        per_class = self.per_class(truth, detections)
        return {name: self.mean([each[name] for each in per_class]) for name in self.metrics()}
