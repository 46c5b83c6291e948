"""COCO records as the arrays, one set for each image, that most packages take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from refmap.kernel.dataset import Doubles
from refmap.oracle.scenes.scene import Record


def by_image(truth: Record, records: list[Record]) -> dict[Any, list[Record]]:
    """Every image's records, by its id. Images come in image order, and records in input order."""
    ids = sorted(image["id"] for image in truth["images"])
    return {image: [r for r in records if r["image_id"] == image] for image in ids}


def column(records: list[Record], key: str, dtype: type = float) -> NDArray[Any]:
    """One field of each record; an absent flag is 0."""
    return np.array([record.get(key, 0) for record in records], dtype=dtype)


def labels(truth: Record, records: list[Record]) -> NDArray[np.int64]:
    """Each record's class, as its place from 0 among the categories."""
    ids = sorted(category["id"] for category in truth["categories"])
    return np.array([ids.index(record["category_id"]) for record in records], dtype=np.int64)


def sizes(records: list[Record]) -> Doubles:
    """Rows of ``x, y, w, h``."""
    return column(records, "bbox").reshape(-1, 4)


def corners(records: list[Record]) -> Doubles:
    """Rows of ``x, y, x + w, y + h``."""
    boxes = sizes(records)
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
