"""Noticing ``xyxy`` boxes in a file whose format asks for ``xywh``."""

from collections.abc import Iterator

import numpy as np

from refmap.formats.readers.unjoined import Unjoined
from refmap.kernel.dataset import Boxes, Detections, Doubles, Notice, Truths

FEWEST_BOXES = 10
FAR_OUTSIDE = 1.1  # a box that ends past this many image widths or heights


def layout_notices(
    truth: Unjoined[Truths], found: Unjoined[Detections], sizes: Doubles
) -> Iterator[Notice]:
    """Say so where a source's boxes leave their images as ``xywh``, and fit them as ``xyxy``."""
    for source, rows in (truth, truth.rows), (found, found.rows):
        if source.relative or not _could_be_xyxy(rows):
            continue
        far = sizes[rows.image] * FAR_OUTSIDE
        as_read = np.any(rows.box[:, :2] + rows.box[:, 2:] > far, axis=1).sum()
        as_xyxy = np.any(rows.box[:, 2:] > far, axis=1).sum()
        if as_read > as_xyxy:
            remedy = (
                "use the layout xyxy" if source.format == "text" else "write x2 - x1 and y2 - y1"
            )
            yield Notice(
                "boxes-look-like-corners",
                f"The boxes of {source.path} were read with a width and a height, and so"
                f" {as_read:,} of {len(rows):,} reach far outside their images. They fit as"
                f" xyxy, that is x1, y1, x2, y2; if that is what they are, {remedy}.",
            )


def _could_be_xyxy(rows: Boxes) -> bool:
    """Tell whether enough boxes were read as ``xywh``, and each is a proper box as ``xyxy``."""
    enough = rows.form == "sizes" and len(rows) >= FEWEST_BOXES
    parts = rows.box[:100], rows.box  # the first few nearly always settle it
    return enough and all(np.all(box[:, 2:] >= box[:, :2]) for box in parts)
