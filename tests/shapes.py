"""Single shapes and pairs of shapes, through either engine."""

from dataclasses import replace

import numpy as np
import pytest

from refmap import from_coco, get_protocol
from refmap.kernel.pairs import overlap_function
from refmap.kernel.shapes.masks import counts_of, from_counts
from refmap.reference import coco, overlap

each_engine = pytest.mark.parametrize("engine", ["kernel", "reference"])


def documents(truths, found, height=100, width=100):
    """One image and one class, with these fields in its records."""
    placed = {"image_id": 1, "category_id": 1}
    return {
        "images": [{"id": 1, "height": height, "width": width}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [{"id": n + 1, **placed, **fields} for n, fields in enumerate(truths)],
    }, [{**placed, "score": 0.5, **fields} for fields in found]


def from_bitmaps(bitmaps):
    """The kernel's masks, from boolean arrays of height by width."""
    return from_counts([counts_of(bitmap) for bitmap in bitmaps], [b.shape for b in bitmaps])


def overlaps(engine, name, pairs, size=(100, 100), **changes):
    """The overlap in each pair of a detection's fields and a truth's."""
    found, truths = zip(*pairs, strict=True)
    scene, protocol = documents(truths, found, *size), replace(get_protocol(name), **changes)
    crowd = np.array([bool(truth.get("iscrowd")) for truth in truths])
    if engine == "kernel":
        rows = np.arange(len(pairs))
        return overlap_function(from_coco(*scene), protocol)(rows, rows, crowd).tolist()
    plain = coco.read_dataset(*scene, protocol)
    triples = zip(plain.detections, plain.truths, crowd, strict=True)
    return [overlap.overlap(*triple, protocol) for triple in triples]


def one_overlap(engine, name, found, truth, size=(100, 100), **changes):
    return overlaps(engine, name, [(found, truth)], size, **changes)[0]


def pixels_of(mask):
    """A mask of the reference as rows of pixels."""
    flat = np.zeros(mask.height * mask.width, dtype=bool)
    for run in mask.runs:
        flat[run.start : run.stop] = True
    return flat.reshape((mask.height, mask.width), order="F")
