"""The rows that only fill a batch up to a fixed length: the class -1 with an empty box."""

from dataclasses import replace

import numpy as np

from refmap.formats.joining.images import without_images
from refmap.formats.readers.unjoined import Label, Unjoined
from refmap.formats.tensors import PADDING_LABEL
from refmap.kernel.dataset import Detections, Truths, take


def without_padding(found: Unjoined[Detections], truth: Unjoined[Truths]) -> Unjoined[Detections]:
    """Remove the detections that are padding, and the class and images that only they have.

    Nothing is padding if the ground truth has a class with that id.
    """
    padding = Label(PADDING_LABEL, None)
    if padding not in found.classes or any(one.id == PADDING_LABEL for one in truth.classes):
        return found
    place, rows = found.classes.index(padding), found.rows
    sides = rows.box[:, 2:] - (rows.box[:, :2] if rows.form == "corners" else 0)
    is_padding = (rows.label == place) & (sides <= 0).any(axis=1)
    kept, classes = take(rows, ~is_padding), list(found.classes)
    if place not in kept.label:
        del classes[place]
        kept = replace(kept, label=kept.label - (kept.label > place))
    dropped = found.dropped + len(rows) - len(kept)
    emptied = [found.images[one].name for one in np.setdiff1d(rows.image, kept.image)]
    return without_images(replace(found, rows=kept, classes=classes, dropped=dropped), emptied)
