"""The smallest scene on which each mistake shows, with both values worked out on paper."""

from typing import NamedTuple, TypeAlias

import numpy as np

from refmap.kernel.dataset import Dataset, Detections, Truths

Corners: TypeAlias = tuple[float, float, float, float]

HERE: Corners = (0, 0, 10, 10)
THERE: Corners = (20, 0, 30, 10)
FAR_OUT: Corners = (20, 20, 30, 30)


class Truth(NamedTuple):
    """Images and classes count from 0; ids count from 1 unless one is given."""

    box: Corners = HERE
    image: int = 0
    label: int = 0
    difficult: bool = False
    crowd: bool = False
    area: float = np.nan
    id: int | None = None


class Detection(NamedTuple):
    box: Corners = HERE
    score: float = 0.9
    image: int = 0
    label: int = 0


class Scene(NamedTuple):
    """Boxes on which ``metric`` is ``right`` under ``protocol``, and ``wrong`` with the mistake."""

    truths: tuple[Truth, ...]
    detections: tuple[Detection, ...]
    right: float | None = 1
    wrong: float | None = 0
    protocol: str = "voc2012"
    metric: str = "AP"

    def dataset(self) -> Dataset:
        """The scene as the kernel reads it."""
        truths, detections = self.truths, self.detections
        boxes: list[Truth | Detection] = [*truths, *detections]
        ids = [row + 1 if truth.id is None else truth.id for row, truth in enumerate(truths)]
        return Dataset(
            images=tuple(str(i + 1) for i in range(max(box.image for box in boxes) + 1)),
            classes=tuple(str(k + 1) for k in range(max(box.label for box in boxes) + 1)),
            truths=Truths(
                image=np.array([truth.image for truth in truths]),
                label=np.array([truth.label for truth in truths]),
                box=np.array([truth.box for truth in truths], dtype=float),
                form="corners",
                record=np.arange(len(truths)),
                difficult=np.array([truth.difficult for truth in truths]),
                crowd=np.array([truth.crowd for truth in truths]),
                area=np.array([truth.area for truth in truths], dtype=float),
                annotation_id=np.array(ids, dtype=object),
            ),
            detections=Detections(
                image=np.array([found.image for found in detections]),
                label=np.array([found.label for found in detections]),
                box=np.array([found.box for found in detections], dtype=float),
                form="corners",
                record=np.arange(len(detections)),
                score=np.array([found.score for found in detections], dtype=float),
            ),
        )


def one_hit(score: float = 0.9, box: Corners = HERE) -> Scene:
    """One truth, found exactly: anything that loses the detection gives 0 for 1."""
    return Scene((Truth(box),), (Detection(box, score),))


ID_ZERO = Scene((Truth(id=0),), (Detection(),), protocol="coco")
# The found truth is replaced by a second copy of the other.
REPEATED_ID = Scene((Truth(id=1), Truth(THERE, id=1)), (Detection(),), 51 / 101, 0, "coco")

IMAGE_WITHOUT_DETECTIONS = Scene((Truth(), Truth(image=1)), (Detection(),), 1 / 2, 1)
IMAGE_WITHOUT_TRUTH = Scene((Truth(),), (Detection(image=1), Detection(score=0.8)), 1 / 2, 1)
UNDETECTED_CLASS = Scene((Truth(), Truth(THERE, label=1)), (Detection(),), 1 / 2, 1)

_BOTH_FOUND = (Detection(THERE), Detection(score=0.8))
DIFFICULT_MISSED = Scene((Truth(), Truth(THERE, difficult=True)), (Detection(),), 1, 1 / 2)
DIFFICULT_FOUND = Scene((Truth(), Truth(THERE, difficult=True)), _BOTH_FOUND, 1, 1 / 2)
CROWD_MISSED = Scene((Truth(), Truth(THERE, crowd=True)), (Detection(),), 1, 51 / 101, "coco")
CROWD_FOUND = Scene((Truth(), Truth(THERE, crowd=True)), _BOTH_FOUND, 1, 1 / 2, "coco")

# The object is small, but its box is medium.
THIN_OBJECT = Scene(
    (Truth((0, 0, 40, 40), area=100),), (Detection((0, 0, 40, 40)),), 1, None, "coco", "APs"
)
TWO_CLASSES_IN_AN_IMAGE = Scene(
    (Truth(),), (Detection(THERE, label=1), Detection(score=0.8)), 1, 0, "coco", "AR1"
)
# Both scores round to 0.9, and then the miss is first because it is listed first.
CLOSE_SCORES = Scene((Truth(),), (Detection(THERE, 0.9001), Detection(HERE, 0.9002)), 1, 1 / 2)
# The boxes are disjoint. Read as sizes, they are 110 and 130 wide, and 90 of that is shared.
DISJOINT_FAR_FROM_THE_ORIGIN = Scene(
    (Truth((100, 0, 110, 10)),), (Detection((120, 0, 130, 10)),), 0, 1
)
# The weaker detection takes the truth, so the stronger one is a miss ahead of it.
WEAK_HIT_LISTED_FIRST = Scene((Truth(),), (Detection(score=0.8), Detection()), 1, 1 / 2)
WEAK_MISS_LISTED_FIRST = Scene((Truth(),), (Detection(THERE, 0.8), Detection()), 1, 1 / 2)
DIAGONAL_NEIGHBOURS = Scene((Truth((0, 0, 9, 9)),), (Detection((20, 20, 29, 29)),), 0, 1)
SAME_PLACE_IN_ANOTHER_IMAGE = Scene((Truth(),), (Detection(image=1),), 0, 1)
