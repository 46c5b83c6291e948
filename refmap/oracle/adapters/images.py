"""COCO records as the arrays, one set for each image, that most packages take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from refmap.kernel.dataset import Float64s
from refmap.oracle.scenes.scene import Record


def by_image(truth: Record, records: list[Record]) -> dict[Any, list[Record]]:
    """Group COCO records by image, with the images sorted by id and the records in input order.

    >>> by_image({"images": [{"id": 7}, {"id": 3}]}, [{"image_id": 7}])
    {3: [], 7: [{'image_id': 7}]}
    """
    ids = sorted(image["id"] for image in truth["images"])
    return {image: [r for r in records if r["image_id"] == image] for image in ids}


def column(records: list[Record], key: str, dtype: type = float) -> NDArray[Any]:
    """Return one field of N COCO records as an array of shape (N,). A record without it gives 0.

    >>> column([{"iscrowd": 1}, {}], "iscrowd", bool).tolist()
    [True, False]
    """
    return np.array([record.get(key, 0) for record in records], dtype=dtype)


def labels(truth: Record, records: list[Record]) -> NDArray[np.int64]:
    """Return the classes of N COCO records, shape (N,), numbered from 0 by rising category id.

    >>> labels({"categories": [{"id": 18}, {"id": 3}]}, [{"category_id": 18}]).tolist()
    [1]
    """
    ids = sorted(category["id"] for category in truth["categories"])
    return np.array([ids.index(record["category_id"]) for record in records], dtype=np.int64)


def xywh(records: list[Record]) -> Float64s:
    """Return the boxes of N COCO records as an array of shape (N, 4), with rows ``x, y, w, h``.

    >>> xywh([{"bbox": [1, 2, 10, 20]}]).tolist()
    [[1.0, 2.0, 10.0, 20.0]]
    """
    return column(records, "bbox").reshape(-1, 4)


def xyxy(records: list[Record]) -> Float64s:
    """Return the boxes of N COCO records as an (N, 4) array, with rows ``x, y, x + w, y + h``.

    >>> xyxy([{"bbox": [1, 2, 10, 20]}]).tolist()
    [[1.0, 2.0, 11.0, 22.0]]
    """
    boxes = xywh(records)
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
