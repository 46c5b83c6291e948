"""The causes that an audit can name, and the explanations that it builds from them."""

from bisect import bisect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from refmap.analysis.variants.mistake_effects import Setup
from refmap.analysis.variants.mistakes import DARKNET_CUT, MISTAKES, Mistake, cut_off, mistake
from refmap.analysis.variants.variant import Change, Variant, single_changes
from refmap.conventions import CONVENTIONS, TEN_THRESHOLDS, Protocol
from refmap.formats.protocol_file import setting_text
from refmap.kernel.dataset import Boxes, Dataset, group
from refmap.protocols import PROTOCOLS
from refmap.releases import NEWEST

# A "tool" cause is what a tool does when nobody has changed it; a "choice" is an ordinary setting.
Kind: TypeAlias = Literal["tool", "choice", "convention", "mistake"]

CUT_OFF = "score-cut-off"
USUAL_CUT_OFFS = (0.001, 0.005, 0.01, *(step / 20 for step in range(1, 19)))
USUAL_THRESHOLDS = (0.05, 0.1, 0.2, 0.25, 0.3, 0.4, 0.45, 0.5, 0.6, 0.7, 0.75, 0.8, 0.9)
USUAL_MAX_DETS = (1, 5, 10, 20, 50, 100, 300, 1000)
MOST_PAIRS = 5_000_000  # of boxes; with more, one variant takes as long as the rest of the search
BOTH_ID_FAULTS = (mistake("annotation-id-zero"), mistake("duplicate-annotation-ids"))
# What a tool does to its input before it scores, by the tool's name in a log.
OWN_STEPS = {
    "detectron2-voc": mistake("rounded-output"),
    "darknet": cut_off(DARKNET_CUT, keeps_equal=False),
    "yolox-voc": mistake("rounded-output"),
    "voc_eval": mistake("rounded-output"),
    "tensorflow": mistake("area-from-box"),
}
SHAPE_CONVENTIONS = ("polygon_overlap", "detection_size")
BOX_CONVENTIONS = ("pixel_inclusive", "box_form", "union_epsilon")


@dataclass(frozen=True)
class Cause:
    """One way in which an evaluation differed from a protocol: a setting, a rule or a mistake.

    Causes of one ``name`` differ only in their setting.
    """

    name: str
    kind: Kind
    label: str  # as it follows a protocol's name, such as "with thresholds=0.4"
    changes: tuple[Change, ...] = field(default=(), hash=False)
    mistakes: tuple[Mistake, ...] = ()
    number: float | None = None  # the setting, where it is a number that can be fitted

    @property
    def parameter(self) -> str:
        """The name of the convention that this cause sets, or else of its mistake."""
        return self.changes[0][0] if self.changes else self.name


# Ultralytics prints a COCO summary too, of the labels that its own checks have left.
ULTRALYTICS_LABELS = Cause(
    "labels",
    "tool",
    "on the labels as Ultralytics reads them",
    tuple((name, value) for name, value in NEWEST.label_rules.items() if name != "yolo_release"),
)


@dataclass(frozen=True)
class Explanation:
    """A named protocol and some causes: one answer to the question of what printed the claims."""

    name: str
    base: Protocol = field(compare=False)  # within one search, the name stands for it
    causes: tuple[Cause, ...] = ()

    @cached_property
    def variant(self) -> Variant:
        """The protocol with these causes applied. A score cut-off comes first, as in a pipeline."""
        changes = tuple(change for cause in self.causes for change in cause.changes)
        mistakes = [one for cause in self.causes for one in cause.mistakes]
        mistakes.sort(key=lambda one: one.keeps_scores is None)
        return Variant(self.name, self.base, changes, tuple(mistakes))

    @cached_property
    def departures(self) -> tuple[Cause, ...]:
        """The causes that a user or a bug brought in, and that the tool does not do by itself."""
        return tuple(cause for cause in self.causes if cause.kind != "tool")

    @property
    def complexity(self) -> tuple[int, int, int]:
        """A key that sorts simple explanations first, so that ordinary settings beat a mistake.

        It counts the mistakes, all causes but the tool's own, and the changed conventions.
        """
        kinds = [cause.kind for cause in self.departures]
        return kinds.count("mistake"), len(kinds), kinds.count("convention")

    @property
    def has_unknowns(self) -> bool:
        """Whether the tool's numbers depend on more than the files.

        YOLO's depend on its release and input size, and an unstable sort's on how it orders ties.
        """
        named = PROTOCOLS.get(self.name)
        return bool(self.base.yolo_release or (named and named.unstable_sort))

    @property
    def label(self) -> str:
        """The explanation as text: ``voc2012 with thresholds=0.4``, or ``coco + pools-images``."""
        label = " ".join([self.name, *(cause.label for cause in self.causes)])
        before, word, after = label.partition(" with ")
        return before + word + after.replace(" with ", " ")

    def plus(self, cause: Cause) -> "Explanation":
        """Return this explanation with one more cause, which replaces any of the same name."""
        causes = [one for one in self.causes if one.name != cause.name] + [cause]
        causes.sort(key=lambda one: (bool(one.mistakes), one.name))
        return replace(self, causes=tuple(causes))

    def without(self, cause: Cause) -> "Explanation":
        """Return this explanation without one of its causes."""
        return replace(self, causes=tuple(one for one in self.causes if one != cause))

    def holds(self, cause: Cause) -> bool:
        """Return whether this explanation has a cause already, or its protocol has that rule.

        To add such a cause would change nothing, or only replace its setting, so the search does
        not.
        """
        if cause.kind != "convention" and any(one.name == cause.name for one in self.causes):
            return True
        protocol = self.variant.protocol
        return bool(cause.changes) and all(getattr(protocol, c) == v for c, v in cause.changes)


class Parameter(NamedTuple):
    """A number that people choose: its usual values, and the cause that sets it to any value."""

    name: str
    usual: tuple[float, ...]  # rising; the first and the last bound what is searched
    set_to: Callable[[float], Cause]
    is_whole: bool = False

    def usual_around(self, number: float) -> tuple[float, ...]:
        """Return the usual values next below and above a number, or none if it is usual itself."""
        above = bisect(self.usual, number)
        return () if number in self.usual else self.usual[max(above - 1, 0) : above + 1]


def of_mistakes(kind: Kind, *mistakes: Mistake) -> Cause:
    """Wrap some catalogued mistakes as one cause that an audit can add to a protocol."""
    label = " ".join(f"+ {one.label}" for one in mistakes)
    return Cause(mistakes[0].name, kind, label, mistakes=mistakes)


def of_change(kind: Kind, convention: str, value: object) -> Cause:
    """Wrap one convention and its new value as a cause that an audit can add to a protocol."""
    label = f"with {convention}={setting_text(convention, value)}"
    return Cause(convention, kind, label, changes=((convention, value),))


def is_slight(cause: Cause) -> bool:
    """Return whether a cause changes only rounding, or what happens where overlaps tie exactly.

    The audit tries such a cause only on a protocol that is near the claims already.
    """
    return any(
        CONVENTIONS[name].last_digits
        or name in ("threshold_test", "iou_tie", "recall_grid", "recall_arithmetic")
        for name, _ in cause.changes
    )


class Catalogue:
    """The causes that have something to act on in one dataset.

    Conventions in ``fixed`` were stated by the user or the log, so no cause changes them. If
    ``is_coarse``, fewer values of each number are listed, and bisection finds those in between.
    """

    def __init__(self, dataset: Dataset, fixed: frozenset[str], *, is_coarse: bool = False) -> None:
        self._dataset, self._fixed, self._is_coarse = dataset, fixed, is_coarse
        self.too_slow = _too_slow(dataset)  # by a mistake's name, why it is not searched

    def own_steps(self, plain: Explanation, tool: str | None) -> Iterator[Cause]:
        """Yield what a protocol's tool does to these files by itself, such as rounding the scores.

        Examples are pycocotools' faults with annotation ids, and Darknet's score cut-off. ``tool``
        is the one that the log names, if any.
        """
        if plain.name.startswith(("coco", "lvis")):
            if faults := [one for one in BOTH_ID_FAULTS if self._has_an_effect(one)]:
                yield of_mistakes("tool", *faults)
            if plain.base.shape == "mask" and "detection_size" not in self._fixed:
                yield of_change("tool", "detection_size", "shape")  # Detectron2 and MMDetection
            if self._dataset.yolo.findings:
                yield ULTRALYTICS_LABELS
        if tool in OWN_STEPS and self._has_an_effect(OWN_STEPS[tool]):
            yield of_mistakes("tool", OWN_STEPS[tool])

    def causes(self, protocol: Protocol) -> Iterator[Cause]:
        """Yield every cause to try on a protocol: usual settings, conventions, then mistakes."""
        for parameter in self.parameters(protocol):
            yield from map(parameter.set_to, parameter.usual)
        yield from self._subsets
        if "thresholds" not in self._fixed:
            several = (TEN_THRESHOLDS, TEN_THRESHOLDS[:-1])
            yield from (of_change("choice", "thresholds", each) for each in several)
        for name, value in single_changes(protocol, self._dataset.holds):
            if name not in self._fixed and self._is_plausible(protocol, name, value):
                yield of_change("convention", name, value)
        for one in self._mistakes:
            if _can_happen(one, protocol):
                yield of_mistakes("mistake", one)

    def after_a_cut_off(self) -> Iterator[Cause]:
        """Yield the mistakes of skipping the classes, or the images, that have no detections.

        A score cut-off can empty more of those, so these mistakes are tried together with one.
        """
        for name in ("skips-undetected-classes", "skips-images-without-detections"):
            yield of_mistakes("mistake", mistake(name))

    def parameters(self, protocol: Protocol) -> Iterator[Parameter]:
        """Yield the numbers that an audit may fit: score cut-off, IoU threshold, max detections.

        One that the user or the log has stated, or that can cut nothing here, is left out.
        """

        def with_cut_off(score: float) -> Cause:
            return replace(of_mistakes("choice", cut_off(score)), number=score)

        def with_threshold(iou: float) -> Cause:
            return replace(of_change("choice", "thresholds", (iou,)), number=iou)

        def with_max_dets(convention: str, cap: float) -> Cause:
            caps = (*(lower for lower in protocol.caps[:-1] if lower < cap), int(cap))
            cause = of_change("choice", convention, caps if convention == "caps" else int(cap))
            return replace(cause, name="max-detections", number=cap)

        if cut_offs := self._cut_offs:
            yield Parameter(CUT_OFF, self._thinned(cut_offs), with_cut_off)
        if "thresholds" not in self._fixed:
            yield Parameter("thresholds", self._thinned(USUAL_THRESHOLDS), with_threshold)
        for name, most in self._most_detections.items():
            if name not in self._fixed and most > 1:
                usual = self._thinned((*(cap for cap in USUAL_MAX_DETS if cap < most), most))
                yield Parameter(name, usual, partial(with_max_dets, name), is_whole=True)

    def parameter_of(self, cause: Cause, protocol: Protocol) -> Parameter:
        """Look up the adjustable number, such as the score cut-off, that a cause sets."""
        return next(each for each in self.parameters(protocol) if each.name == cause.parameter)

    def _thinned(self, usual: tuple[float, ...]) -> tuple[float, ...]:
        """Return the values to try for a setting: all, or on large data each sixth and the last."""
        return (*usual[:-1:6], usual[-1]) if self._is_coarse else usual

    @cached_property
    def _cut_offs(self) -> tuple[float, ...]:
        """The score cut-offs to try: the usual ones within the scores' range, and its two ends."""
        scores = self._dataset.detections.score
        if len(scores) == 0 or (low := float(scores.min())) == (high := float(scores.max())):
            return ()
        return low, *(cut for cut in USUAL_CUT_OFFS if low < cut < high), high

    @cached_property
    def _most_detections(self) -> dict[str, int]:
        """The most detections in one image and class, and in one image, by the limit's name.

        A higher limit than these cuts nothing, and so need not be tried.
        """
        dataset, detections = self._dataset, self._dataset.detections
        in_groups = np.unique(group(detections, dataset), return_counts=True)[1]
        in_images = np.bincount(detections.image)
        return {"caps": int(in_groups.max(initial=0)), "image_cap": int(in_images.max(initial=0))}

    @cached_property
    def _subsets(self) -> list[Cause]:
        """The choice of scoring only the images that have detections, if some have none."""
        dataset = self._dataset
        detected = [dataset.images[row] for row in np.unique(dataset.detections.image)]
        if len(detected) in (0, len(dataset.images)) or "images" in self._fixed:
            return []
        label = f"on the {len(detected):,} images that have detections"
        return [Cause("images", "choice", label, (("images", tuple(detected)),))]

    @cached_property
    def _mistakes(self) -> list[Mistake]:
        """The mistakes that change something in these files. Cut-offs are choices instead."""
        searched = (one for one in MISTAKES if one.name not in self.too_slow)
        return [one for one in searched if not one.keeps_scores and self._has_an_effect(one)]

    def _has_an_effect(self, one: Mistake) -> bool:
        """Return whether a mistake changes anything here: the boxes, the classes or a stage.

        One that does not cannot explain a claim, and is not searched.
        """
        before = Setup(self._dataset, Protocol())
        after = one.effect(before)
        old, new = before.dataset, after.dataset
        same_boxes = _are_equal(old.truths, new.truths) and _are_equal(
            old.detections, new.detections
        )
        return not (same_boxes and old.classes == new.classes and before.stages == after.stages)

    def _is_plausible(self, protocol: Protocol, convention: str, value: object) -> bool:
        """Return whether a change of convention is worth trying on this protocol and these files.

        It must have something to act on. Thresholds and max detections are fitted elsewhere, and no
        tool uses exact arithmetic.
        """
        if convention in ("thresholds", "caps", "image_cap") or value == "exact":
            return False
        if convention in ("difficult", "crowd"):
            return bool(getattr(self._dataset.truths, convention).any())
        has_something_to_change = {
            "match_once": len(protocol.thresholds) > 1,
            "curve_start": protocol.integration == "linear",
            "recall_arithmetic": protocol.integration not in ("all-point", "linear"),
            "ramp_end": protocol.ramp,
            "size_ranges": bool(protocol.size_ranges),
        }
        if convention in has_something_to_change:
            return has_something_to_change[convention]
        return convention not in (SHAPE_CONVENTIONS if protocol.shape == "box" else BOX_CONVENTIONS)


def _can_happen(one: Mistake, protocol: Protocol) -> bool:
    """Return whether a tool with this protocol could make the mistake at all."""
    if one.of_boxes and protocol.shape != "box":
        return False
    if one.can_show and not one.can_show(protocol):
        return False
    # Only a tool that reads COCO's format takes xywh boxes, or looks annotations up by their ids.
    needs_coco_files = one.name == "corners-as-sizes" or one in BOTH_ID_FAULTS
    return protocol.box_form == "sizes" or not needs_coco_files


def _are_equal(a: Boxes, b: Boxes) -> bool:
    """Return whether two tables of boxes are equal in every column.

    It tells whether a mistake leaves the input as it was, and so need not be searched.
    """
    for name, column in vars(a).items():
        other = getattr(b, name)
        if other is column:
            continue
        if not isinstance(column, np.ndarray):
            if other != column:
                return False
        elif not np.array_equal(column, other, equal_nan=column.dtype.kind == "f"):
            return False
    return True


def _too_slow(dataset: Dataset) -> dict[str, str]:
    """Name the mistakes that would be too slow to try on this dataset, each with the reason.

    Under them, boxes overlap that normally do not, so the number of pairs explodes.
    """
    truths, detections, classes = dataset.truths, dataset.detections, len(dataset.classes)
    of_a_class = np.bincount(truths.label, minlength=classes)[detections.label].sum()
    by_group = np.sort(group(truths, dataset)), group(detections, dataset)
    of_an_image = np.sum(np.searchsorted(*by_group, side="right") - np.searchsorted(*by_group))
    pairs = {
        "pools-images": of_a_class,
        "unclamped-intersection": of_an_image,
        "corners-as-sizes": of_an_image,
    }
    return {
        name: f"too slow on {n:,} pairs of boxes" for name, n in pairs.items() if n > MOST_PAIRS
    }
