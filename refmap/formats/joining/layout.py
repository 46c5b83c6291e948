"""What the two sources together show about the layout of their boxes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from refmap.exceptions import InputError
from refmap.formats.joining.numbering import clearly_more, coincidences
from refmap.formats.readers.text import as_xyxy
from refmap.formats.readers.unjoined import Role, Unjoined
from refmap.kernel.dataset import Boxes, Detections, Float64s, Notice, Rows, Truths
from refmap.spelling import option

FEWEST_BOXES = 10
FAR_OUTSIDE = 1.1  # a box that ends past this many image widths or heights
# A detector's boxes may stick out of their images, but few do so by a tenth of their size.
OVERHANG, OVERHANGING_SHARE = 0.1, 0.05


def with_corners_or_centres(
    truth: Unjoined[Truths], found: Unjoined[Detections], sizes: Float64s
) -> tuple[Unjoined[Truths], Unjoined[Detections]]:
    """Settle whether a table's ``x`` and ``y`` are a corner or a centre, or refuse it.

    The wrong choice moves each box by half its size. It then coincides with no box of the other
    source, and may leave its image.
    """
    if truth.corner_or_centre and found.corner_or_centre:  # then neither can settle the other
        if _could_be_centres(truth.rows) and _could_be_centres(found.rows):
            raise _unclear(truth.path, "truth", "detections")
        if _could_be_centres(truth.rows):
            found = _as_corner_or_centre(found, "detections", 0, 0)
        else:
            truth = _as_corner_or_centre(truth, "truth", 0, 0)

    def coinciding(truths: Unjoined[Truths], detections: Unjoined[Detections]) -> int:
        return coincidences(truths, detections, sizes).total()

    if truth.corner_or_centre:
        votes = coinciding(truth, found), coinciding(_as_centres(truth), found)
        truth = _as_corner_or_centre(truth, "truth", *votes)
    if found.corner_or_centre:
        votes = coinciding(truth, found), coinciding(truth, _as_centres(found))
        found = _as_corner_or_centre(found, "detections", *votes)
    return truth, found


def _could_be_centres(rows: Boxes) -> bool:
    """Tell whether boxes ``x, y, w, h`` would stay in their images if ``x, y`` were the centre.

    Only the left and top edges are tested, which needs no image size, and a few boxes may stick
    out. If many do, a table's ``x, y`` must be a corner.
    """
    overhang = rows.box[:, 2:] / 2 - rows.box[:, :2]  # past the left and top edges
    sticks_out = (overhang > OVERHANG * rows.box[:, 2:]).any(axis=1)
    return bool(sticks_out.sum() < OVERHANGING_SHARE * len(rows))


def _as_centres(source: Unjoined[Rows]) -> Unjoined[Rows]:
    """Read a source's ``x, y, w, h`` boxes again, with ``x, y`` as the centre."""
    rows = replace(source.rows, box=as_xyxy(source.rows.box, "cxcywh"), form="corners")
    return replace(source, rows=rows)


def _as_corner_or_centre(
    source: Unjoined[Rows], role: Role, as_corner: int, as_centre: int
) -> Unjoined[Rows]:
    """Read a table's x and y as a box's corner or its centre, whichever fits the other file.

    ``as_corner`` and ``as_centre`` count the boxes that coincide either way. If they do not decide,
    the corner is taken where centres would lie outside the images, and otherwise it is an error.
    """
    more, fewer = max(as_corner, as_centre), min(as_corner, as_centre)
    code, point = "corner-assumed", "top left corner"
    if clearly_more(more, fewer) or more > fewer == 0:
        reason = f"{more:,} boxes then coincide with the other file's, and otherwise {fewer:,}"
        if as_centre > as_corner:
            source, code, point = _as_centres(source), "centre-assumed", "centre"
    elif not _could_be_centres(source.rows):
        reason = "as centres they would put many boxes outside their images"
    else:
        raise _unclear(source.path, role)
    message = f"{source.path}: x and y were read as the {point} of each box, since {reason}."
    return replace(source, corner_or_centre=False).noting(code, message)


def _unclear(path: str, *roles: Role) -> InputError:
    """Word the refusal of a table whose ``x`` and ``y`` fit both as a corner and as a centre."""
    corner, centre = (
        " ".join(option(f"{role}_boxes", layout) for role in roles) for layout in ("xywh", "cxcywh")
    )
    return InputError(
        f"{path}: x and y could be the top left corner of each box, as in COCO, or its centre, as"
        f" in YOLO and Roboflow; give {corner} for the corner, or {centre} for the centre"
    )


def layout_notices(
    truth: Unjoined[Truths], found: Unjoined[Detections], sizes: Float64s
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
    """Tell whether enough boxes were read as ``xywh``, and each is a proper box as ``xyxy``.

    Real ``xywh`` boxes seldom all have a width of at least x and a height of at least y, so this is
    a sign of the wrong layout.
    """
    enough = rows.form == "sizes" and len(rows) >= FEWEST_BOXES
    parts = rows.box[:100], rows.box  # the first few nearly always settle it
    return enough and all(np.all(box[:, 2:] >= box[:, :2]) for box in parts)
