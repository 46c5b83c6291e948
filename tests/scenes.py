"""Small datasets written out by rows, for tests."""

import numpy as np

from refmap.kernel.dataset import Dataset, Detections, Truths

PLAIN, DIFFICULT, CROWD = 0, 1, 2


def scene(*images, classes=None, form="corners"):
    """A dataset from one `(truths, detections)` pair for each image.

    A truth is `[x1, y1, x2, y2, class=0, flag=PLAIN, area=unstated]`, and a detection is
    `[x1, y1, x2, y2, class, score]`. With `form="sizes"` the box is `x, y, w, h`.
    """
    defaults = [0, PLAIN, np.nan]
    truths = [[i, *t, *defaults[len(t) - 4 :]] for i, (rows, _) in enumerate(images) for t in rows]
    found = [[i, *d] for i, (_, rows) in enumerate(images) for d in rows]
    t = np.array(truths, dtype=float).reshape(-1, 8)
    d = np.array(found, dtype=float).reshape(-1, 7)
    if classes is None:
        classes = int(max([0, *t[:, 5], *d[:, 5]])) + 1

    def columns(rows):
        image, label = rows[:, 0].astype(int), rows[:, 5].astype(int)
        record = np.arange(len(rows))
        return {"image": image, "label": label, "box": rows[:, 1:5], "form": form, "record": record}

    return Dataset(
        images=tuple(str(i + 1) for i in range(len(images))),
        classes=tuple(str(k) for k in range(classes)),
        truths=Truths(
            **columns(t),
            difficult=t[:, 6] == DIFFICULT,
            crowd=t[:, 6] == CROWD,
            area=t[:, 7],
            annotation_id=np.arange(1, len(t) + 1).astype(object),
        ),
        detections=Detections(**columns(d), score=d[:, 6]),
    )
