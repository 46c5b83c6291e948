"""The class ``COCOeval``."""

import sys
import warnings
from datetime import datetime
from typing import Any

import numpy as np

from refmap.analysis.variants.mistakes import mistake
from refmap.analysis.variants.variant import Variant, run
from refmap.cocoeval.arrays import accumulated, line_text, line_value, summary_lines
from refmap.cocoeval.batch import Batch, Key
from refmap.cocoeval.entries import Entries, ImageResult
from refmap.cocoeval.gathering import gather
from refmap.cocoeval.merging import layout_of_batch, layout_of_entries, merge
from refmap.cocoeval.overlaps import Overlaps, overlaps_of
from refmap.cocoeval.params import Params, as_ids, category_ids, normalise, normalised
from refmap.exceptions import InputError
from refmap.kernel.evaluate import Result

NO_OVERLAPS: list[float] = []  # shared, since most pairs of an image and a category have none

# The warning of `accumulate` says more than these do.
ID_NOTICES = ("annotation-id-zero", "duplicate-annotation-ids")


class COCOeval:
    """Score detections as pycocotools' class of this name does, with the same interface.

    :param cocoGt: the ground truth, as a ``pycocotools.coco.COCO``.
    :param cocoDt: the detections, as ``cocoGt.loadRes`` returns them.
    :param iouType: ``"bbox"``, ``"segm"`` or ``"keypoints"``.

    Set ``params``, and call :meth:`evaluate`, :meth:`accumulate` and :meth:`summarize` in turn.
    Unlike in pycocotools, annotation ids never change a number.
    """

    def __init__(self, cocoGt: Any = None, cocoDt: Any = None, iouType: str = "segm") -> None:
        _refuse_other_matching(self)
        self.cocoGt, self.cocoDt, self.params = cocoGt, cocoDt, Params(iouType)
        self.eval: dict[str, Any] = {}
        self.stats: Any = []
        self._source: Entries | None = None  # of the last `evaluate`
        self._scored: Batch | None = None  # of the last `accumulate`
        self._entries: Any = None  # `evalImgs`, once it has been read or assigned
        self._overlaps: dict[Key, Any] | None = None  # `ious`, likewise
        self._are_overlaps_read = False  # reading `ious` makes arrays of them
        self._may_be_other_overlaps = False  # the caller could have put its own into `ious`
        self._own_overlaps: dict[Key, Overlaps] | None = None
        self._group_of: dict[Key, int] = {}  # of that batch
        self._area_of: dict[tuple[Any, ...], int] = {}  # by a range's ends and the max detections
        self._has_warned = False
        if cocoGt is not None:
            self.params.imgIds = sorted(cocoGt.getImgIds())
            self.params.catIds = sorted(cocoGt.getCatIds())

    def evaluate(self) -> None:
        """Take the annotations of ``params.imgIds`` and ``params.catIds`` for scoring."""
        _refuse_other_matching(self)
        normalise(self.params)
        self._prepare()
        self._paramsEval = normalised(self.params)

    def accumulate(self, p: Params | None = None) -> None:
        """Score the entries of ``evalImgs`` under ``p``, or ``params``, and fill ``eval``."""
        _refuse_other_matching(self)
        params = p or self.params
        self._scored = self._merged(params)
        date = datetime.now().strftime("%Y-%m-%d %H:%M:%S")
        self.eval = {"params": params, "date": date, **accumulated(self._scored)}
        if not self._has_warned and (message := effect_of_ids(self._scored)):
            self._has_warned = True
            warnings.warn(message, stacklevel=2)

    def summarize(self) -> None:
        """Print pycocotools' summary and set ``stats``. Notices go to standard error."""
        if not self.eval:
            raise InputError("there is nothing to summarize; call accumulate() first")
        if self.params.iouType != "keypoints" and len(self.params.maxDets) < 3:
            raise InputError("the summary needs three maxDets; with fewer, read `eval` or `result`")
        lines = summary_lines(self.params)
        self.stats = np.array([line_value(line, self.eval, self.params) for line in lines])
        for line, value in zip(lines, self.stats, strict=True):
            print(line_text(line, value, self.params))
        for notice in self._scored.result.notices if self._scored else ():
            if notice.code not in ID_NOTICES:
                print(f"notice [{notice.code}]: {notice.message}", file=sys.stderr)

    @property
    def result(self) -> Result:
        """The :class:`refmap.Result` of what was evaluated, for refmap's other functions."""
        return (self._scored or self._merged(self.params)).result

    @property
    def evalImgs(self) -> Any:
        """The matches of each category, area range and image, or ``None`` if it has no boxes.

        Entries of several batches or processes can be merged, and assigned back before
        :meth:`accumulate`.
        """
        if self._source is not None and self._entries is None:
            self._entries = self._source.in_order()
        return [] if self._entries is None else self._entries

    @evalImgs.setter
    def evalImgs(self, entries: Any) -> None:
        self._entries, self._scored = entries, None

    @property
    def ious(self) -> dict[Key, Any]:
        """The array of overlaps of each image id and category id, or ``[]`` if it has none."""
        if self._overlaps is None:
            params = self._batch.params if self._batch else Params("bbox")
            keys = ((image, each) for image in params.imgIds for each in category_ids(params))
            self._overlaps = {key: self.computeIoU(*key) for key in keys}
        if not self._are_overlaps_read:
            self._overlaps |= {
                k: np.asarray(v) if len(v) else [] for k, v in self._overlaps.items()
            }
        self._are_overlaps_read = self._may_be_other_overlaps = True
        return self._overlaps

    @ious.setter
    def ious(self, overlaps: dict[Key, Any]) -> None:
        self._overlaps, self._are_overlaps_read = overlaps, False
        others = (each for each in overlaps.values() if not isinstance(each, Overlaps))
        self._may_be_other_overlaps = any(map(len, others))

    # DETR and its descendants copy the body of pycocotools' `evaluate`, which calls these.

    def _prepare(self) -> None:
        """Start a batch from the present ``cocoGt``, ``cocoDt`` and ``params``."""
        if self.cocoGt is None or self.cocoDt is None:
            raise InputError("cocoGt or cocoDt is None; set both before evaluate()")
        batch = gather(self.cocoGt, self.cocoDt, normalised(self.params))
        self._source, self._group_of = Entries(batch), batch.group_of()
        ranges, largest = batch.params.areaRng, batch.params.maxDets[-1:]
        self._area_of = {(*bounds, *largest): index for index, bounds in enumerate(ranges)}
        self._scored = self._entries = self._overlaps = self._own_overlaps = None
        self._are_overlaps_read = self._may_be_other_overlaps = False
        self.eval = {}

    def computeIoU(self, imgId: Any, catId: Any) -> Any:
        """Give the overlaps of a category's detections (rows) and objects in an image."""
        if self._own_overlaps is None:
            self._own_overlaps = overlaps_of(self._batch, self._group_of) if self._batch else {}
        return self._own_overlaps.get((imgId, catId), NO_OVERLAPS)

    computeOks = computeIoU

    def evaluateImg(self, imgId: Any, catId: Any, aRng: Any, maxDet: int) -> ImageResult | None:
        """Give the entry of ``evalImgs`` for one image, category and range of ``areaRng``."""
        if (group := self._group_of.get((imgId, catId))) is None or self._source is None:
            return None
        if self._may_be_other_overlaps and self._overlaps:
            own = self.computeIoU(imgId, catId)
            if not np.array_equal(self._overlaps.get((imgId, catId), own), own):
                raise TypeError("refmap's COCOeval scores by its own overlaps; leave ious as it is")
        if (area_index := self._area_of.get((aRng[0], aRng[1], maxDet))) is None:
            raise InputError("evaluateImg takes a range of areaRng, and the largest of maxDets")
        return ImageResult(self._source, group, area_index)

    @property
    def _batch(self) -> Batch | None:
        """The annotations that the last ``evaluate`` took, or ``None`` before the first."""
        return None if self._source is None else self._source.batch

    def _merged(self, params: Params) -> Batch:
        """Join all that ``evalImgs`` holds into one batch, to be scored under these settings."""
        batch, evaluated = self._batch, getattr(self, "_paramsEval", params)
        if batch is None and self._entries is None:
            raise InputError("there is nothing to score; call evaluate() first")
        if batch and self._entries is None and _axes(evaluated) == _axes(batch.params):
            return merge(layout_of_batch(batch), self.cocoGt, params)  # without making the entries
        return merge(layout_of_entries(self.evalImgs, evaluated), self.cocoGt, params)


MATCHING_METHODS = {
    name: getattr(COCOeval, name)
    for name in ("_prepare", "computeIoU", "computeOks", "evaluateImg")
}


def _refuse_other_matching(evaluator: COCOeval) -> None:
    """Refuse an evaluator in which a subclass or an assignment replaced a method that matches."""
    for name, method in MATCHING_METHODS.items():
        if getattr(getattr(evaluator, name), "__func__", None) is not method:
            raise TypeError(
                f"this {type(evaluator).__name__} overrides {name}, which refmap's COCOeval does"
                " not use for scoring; use pycocotools' COCOeval for it"
            )


def _axes(params: Params) -> tuple[list[Any], int, list[Any]]:
    """Give the categories, the number of area ranges and the images that ``evalImgs`` runs over."""
    return category_ids(params), len(params.areaRng), as_ids(params.imgIds)


def effect_of_ids(batch: Batch) -> str | None:
    """Say what pycocotools would give instead, if its faults with annotation ids move a metric.

    It fetches objects by id, so the last holder of an id replaces the others. It also takes a match
    with the id 0 for no match.

    It returns ``None`` if the ids are sound, or if every metric would be the same.
    """
    repeated = batch.objects["replaced"].any()
    has_zero = any(record["id"] == 0 for record in batch.objects["record"])
    if not (repeated or has_zero):
        return None
    faulty = Variant("coco", batch.protocol, mistakes=(mistake("annotation-id-zero"),))
    theirs = run(batch.as_dataset(batch.objects_by_id), faulty).metrics
    for name, value in batch.result.metrics.items():
        if theirs[name] != value:
            faults = {"repeats annotation ids": repeated, "has an annotation with id 0": has_zero}
            shown = [-1 if each is None else float(each) for each in (value, theirs[name])]
            return (
                f"The ground truth {' and '.join(f for f in faults if faults[f])}, which"
                f" pycocotools scores wrongly: {name} is {shown[0]:.6f} here, and {shown[1]:.6f}"
                " there. Number the annotations from 1, each differently, and both agree."
            )
    return None
