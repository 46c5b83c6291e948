"""Noticing corners in a file whose format asks for a width and a height."""

from collections.abc import Iterator, Sequence

import numpy as np

from refmap.formats.joining.units import sizes_by_image
from refmap.formats.readers.unjoined import Image, Unjoined
from refmap.kernel.dataset import Boxes, Dataset, Detections, Notice, Truths

FEWEST_BOXES = 10
FAR_OUTSIDE = 1.1  # a box that ends past this many image widths or heights
LEAST_SHARE = 0.2  # of the boxes that end so far out


def layout_notices(
    dataset: Dataset, truth: Unjoined[Truths], found: Unjoined[Detections], listed: Sequence[Image]
) -> Iterator[Notice]:
    """A notice for each source whose boxes leave their images as read, and fit them as corners."""
    for source, rows in (truth, dataset.truths), (found, dataset.detections):
        if source.relative or not _could_be_corners(rows):
            continue
        unknown = (np.nan, np.nan)
        sizes = np.array([image.size or unknown for image in sizes_by_image(truth, found, listed)])
        far = sizes[rows.image] * FAR_OUTSIDE
        as_read = np.any(rows.box[:, :2] + rows.box[:, 2:] > far, axis=1).sum()
        as_corners = np.any(rows.box[:, 2:] > far, axis=1).sum()
        if as_read - as_corners >= LEAST_SHARE * len(rows):
            remedy = (
                "use the layout xyxy" if source.format == "text" else "write x2 - x1 and y2 - y1"
            )
            yield Notice(
                "boxes-look-like-corners",
                f"The boxes of {source.path} were read with a width and a height, and so"
                f" {as_read:,} of {len(rows):,} reach far outside their images. They fit as"
                f" corners, x1, y1, x2, y2; if that is what they are, {remedy}.",
            )


def _could_be_corners(rows: Boxes) -> bool:
    enough = rows.form == "sizes" and len(rows) >= FEWEST_BOXES
    return enough and bool(np.all(rows.box[:, 2:] >= rows.box[:, :2]))
