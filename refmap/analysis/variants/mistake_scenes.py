"""The smallest scene on which each mistake shows, with both values worked out on paper."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from refmap.kernel.dataset import Dataset, Detections, Truths

Corners: TypeAlias = tuple[float, float, float, float]

HERE: Corners = (0, 0, 10, 10)
THERE: Corners = (20, 0, 30, 10)
FAR_OUT: Corners = (20, 20, 30, 30)


class TruthRow(NamedTuple):
    """Images and classes count from 0; ids count from 1 unless one is given."""

    box: Corners = HERE
    image: int = 0
    label: int = 0
    difficult: bool = False
    crowd: bool = False
    area: float = np.nan
    id: int | None = None


class DetectionRow(NamedTuple):
    box: Corners = HERE
    score: float = 0.9
    image: int = 0
    label: int = 0


class MistakeScene(NamedTuple):
    """Boxes on which ``metric`` is ``right`` under ``protocol``, and ``wrong`` with the mistake."""

    truths: tuple[TruthRow, ...]
    detections: tuple[DetectionRow, ...]
    right: float | None = 1
    wrong: float | None = 0
    protocol: str = "voc2012"
    metric: str = "AP"

    def dataset(self) -> Dataset:
        """The scene as the kernel reads it."""
        ids = [row + 1 if truth.id is None else truth.id for row, truth in enumerate(self.truths)]
        boxes: list[TruthRow | DetectionRow] = [*self.truths, *self.detections]
        return Dataset(
            images=tuple(str(i + 1) for i in range(max(box.image for box in boxes) + 1)),
            classes=tuple(str(k + 1) for k in range(max(box.label for box in boxes) + 1)),
            truths=Truths(**_columns(self.truths), annotation_id=np.array(ids, dtype=object)),
            detections=Detections(**_columns(self.detections)),
        )


def _columns(rows: tuple[TruthRow, ...] | tuple[DetectionRow, ...]) -> dict[str, Any]:
    names = [name for name in rows[0]._fields if name != "id"]
    columns = {name: np.array([getattr(row, name) for row in rows]) for name in names}
    doubles = {name: columns[name].astype(float) for name in names if name in ("box", "area")}
    return {**columns, **doubles, "form": "corners", "record": np.arange(len(rows))}


Scene = MistakeScene


def one_hit(score: float = 0.9, box: Corners = HERE) -> MistakeScene:
    """One truth, found exactly: anything that loses the detection gives 0 for 1."""
    return MistakeScene((TruthRow(box),), (DetectionRow(box, score),))


ID_ZERO = MistakeScene((TruthRow(id=0),), (DetectionRow(),), protocol="coco")
# The found truth is replaced by a second copy of the other.
REPEATED_ID = MistakeScene(
    (TruthRow(id=1), TruthRow(THERE, id=1)), (DetectionRow(),), 51 / 101, 0, "coco"
)

IMAGE_WITHOUT_DETECTIONS = MistakeScene(
    (TruthRow(), TruthRow(image=1)), (DetectionRow(),), 1 / 2, 1
)
IMAGE_WITHOUT_TRUTH = MistakeScene(
    (TruthRow(),), (DetectionRow(image=1), DetectionRow(score=0.8)), 1 / 2, 1
)
UNDETECTED_CLASS = MistakeScene((TruthRow(), TruthRow(THERE, label=1)), (DetectionRow(),), 1 / 2, 1)

_BOTH_FOUND = (DetectionRow(THERE), DetectionRow(score=0.8))
_DIFFICULT = (TruthRow(), TruthRow(THERE, difficult=True))
_CROWD = (TruthRow(), TruthRow(THERE, crowd=True))
# In the first of each pair the flagged truth is missed, and in the second it is found.
DIFFICULT = (
    MistakeScene(_DIFFICULT, (DetectionRow(),), 1, 1 / 2),
    MistakeScene(_DIFFICULT, _BOTH_FOUND, 1, 1 / 2),
)
CROWD = (
    MistakeScene(_CROWD, (DetectionRow(),), 1, 51 / 101, "coco"),
    MistakeScene(_CROWD, _BOTH_FOUND, 1, 1 / 2, "coco"),
)

# The object is small, but its box is medium.
THIN_OBJECT = MistakeScene(
    (TruthRow((0, 0, 40, 40), area=100),), (DetectionRow((0, 0, 40, 40)),), 1, None, "coco", "APs"
)
TWO_CLASSES_IN_AN_IMAGE = MistakeScene(
    (TruthRow(),), (DetectionRow(THERE, label=1), DetectionRow(score=0.8)), 1, 0, "coco", "AR1"
)
# Both scores round to 0.9, and then the miss is first because it is listed first.
CLOSE_SCORES = MistakeScene(
    (TruthRow(),), (DetectionRow(THERE, 0.9001), DetectionRow(HERE, 0.9002)), 1, 1 / 2
)
# The boxes are disjoint. Read as sizes, they are 110 and 130 wide, and 90 of that is shared.
DISJOINT_FAR_FROM_THE_ORIGIN = MistakeScene(
    (TruthRow((100, 0, 110, 10)),), (DetectionRow((120, 0, 130, 10)),), 0, 1
)
# The weaker detection takes the truth, so the stronger one is a miss ahead of it.
WEAK_HIT_LISTED_FIRST = MistakeScene(
    (TruthRow(),), (DetectionRow(score=0.8), DetectionRow()), 1, 1 / 2
)
WEAK_MISS_LISTED_FIRST = MistakeScene(
    (TruthRow(),), (DetectionRow(THERE, 0.8), DetectionRow()), 1, 1 / 2
)
DIAGONAL_NEIGHBOURS = MistakeScene(
    (TruthRow((0, 0, 9, 9)),), (DetectionRow((20, 20, 29, 29)),), 0, 1
)
SAME_PLACE_IN_ANOTHER_IMAGE = MistakeScene((TruthRow(),), (DetectionRow(image=1),), 0, 1)
