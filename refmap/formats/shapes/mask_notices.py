"""Masks that are legal, but contradict the box or the area that their record states."""

import numpy as np

from refmap.formats.shapes.lazy import notice_of
from refmap.formats.validate import Where
from refmap.kernel.dataset import Float64s, Notice
from refmap.kernel.shapes.masks import Masks

SLACK = 2  # pixels by which a right mask may stick out of its box
SMALL = 50  # pixels; in a smaller object, rasterising alone can lose half


def outside_box(masks: Masks, box: Float64s, where: Where) -> tuple[Notice, ...]:
    """Give a notice of masks that lie mostly outside their stated ``xywh`` box.

    A common cause is run lengths that go along the rows and not down the columns.
    """
    bounds = masks.boxes()
    outside = _share_inside(bounds, box) < 0.5

    def text(row: int) -> str:
        """Say where a mask and its box lie, and whether reading by rows reconciles them."""
        said = f"its mask spans {_shown(bounds[row])}, far outside its `bbox` {_shown(box[row])}."
        one = slice(row, row + 1)
        by_rows = Masks(masks.size[one, ::-1], masks.runs, masks.first[one], masks.count[one])
        is_encoded = not (masks.outlines and masks.outlines.rings(row))
        if is_encoded and _share_inside(by_rows.boxes()[:, [1, 0, 3, 2]], box[one])[0] > 0.9:
            return (
                f"{said} The two agree if the runs are read by rows, but COCO's runs go down the"
                " columns; encode the masks in column-major (Fortran) order."
            )
        return f"{said} Check that both are in the same pixels, and the box is x, y, width, height."

    return notice_of("mask-outside-box", outside, where, text)


def smaller_than_area(
    masks: Masks, box: Float64s, area: Float64s, where: Where
) -> tuple[Notice, ...]:
    """Give a notice of polygons that fill far less than their record's stated area.

    A common cause is a polygon that lists every pixel of the object and not its outline.
    """
    if masks.outlines is None:
        return ()
    points, pixels = np.diff(masks.outlines.first_points()), masks.sizes(np.arange(len(area)))
    # Many tools state the box's area, and a thin shape rightly fills little of that.
    of_box = np.isclose(area, box[:, 2] * box[:, 3], rtol=0.05) & (pixels > 0)
    every_pixel = points >= 0.9 * area
    short = np.where(every_pixel, pixels < 0.75 * area, (pixels < 0.5 * area) & ~of_box)

    def text(row: int) -> str:
        """Say how little of its stated area a polygon covers, and the likely cause."""
        said = (
            f"its polygons cover {pixels[row]:,.0f} pixels, far less than its stated area of"
            f" {area[row]:,.0f}."
        )
        if every_pixel[row]:
            return (
                f"{said} They have {points[row]:,} points, so they seem to list every pixel; give"
                " the outline only, or run lengths."
            )
        return f"{said} Check that they are in pixels, and go round the object in order."

    return notice_of(
        "polygon-smaller-than-area", short & (points > 0) & (area >= SMALL), where, text
    )


def _share_inside(bounds: Float64s, box: Float64s) -> Float64s:
    """Compute the share of each of ``bounds`` that lies in its ``box``; both are ``xywh``.

    The box is first widened by ``SLACK``, and empty bounds count as inside.
    """
    inside, whole = np.ones(len(box)), bounds[:, 2] * bounds[:, 3]
    for start, side in (0, 2), (1, 3):
        near = np.maximum(bounds[:, start], box[:, start] - SLACK)
        far = np.minimum(bounds[:, start] + bounds[:, side], box[:, start] + box[:, side] + SLACK)
        inside *= np.maximum(far - near, 0)
    share: Float64s = np.divide(inside, whole, out=np.ones_like(inside), where=whole > 0)
    return share


def _shown(box: Float64s) -> str:
    """Write a box for a message, without trailing zeros."""
    return f"[{', '.join(f'{number:g}' for number in box)}]"
