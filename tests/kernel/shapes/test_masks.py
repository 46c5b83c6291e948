"""Masks in both engines. Expected values are the chapter's examples, or counts of pixels."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from refmap import from_coco, get_protocol
from refmap.formats.shapes.masks import read_masks
from refmap.kernel.shapes import ragged
from refmap.kernel.shapes.run_lengths import compress
from refmap.reference import masks
from tests.agreement import assert_agree
from tests.peers.shape_scenes import compressed, mask_scene, stretch, uncompressed
from tests.shapes import documents, each_engine, from_bitmaps, one_overlap, overlaps, pixels_of

SIZES = array_shapes(min_dims=2, max_dims=2, max_side=9)
STACKS = SIZES.flatmap(lambda size: st.lists(arrays(bool, size), min_size=2, max_size=4))


def both(segmentation, size):
    """One mask's pixels in each engine."""
    if isinstance(segmentation, list):
        plain = masks.from_rings(segmentation, *size)
    else:
        counts = segmentation["counts"]
        plain = masks.from_counts(
            masks.decompress(counts) if isinstance(counts, str) else counts, *size
        )
    return read_masks([segmentation], size, str).bitmap(0), pixels_of(plain)


def positions(bitmap):
    return np.flatnonzero(bitmap.T).tolist()


def record(bitmap, **fields):
    return {"segmentation": compressed(bitmap), **fields}


@pytest.mark.clause("masks.runs", "masks.compressed")
@pytest.mark.parametrize("counts", [[4, 3, 1, 2, 2], "431O1", [4, 1, 0, 2, 1, 0, 0, 2, 2, 0]])
def test_runs_go_down_the_columns_and_start_with_background(counts):
    for bitmap in both({"size": [3, 4], "counts": counts}, (3, 4)):
        assert positions(bitmap) == [4, 5, 6, 8, 9]


@pytest.mark.clause("masks.compressed")
@pytest.mark.parametrize(
    ("counts", "text"), [([100], "T3"), ([15], "?"), ([16], "`0"), ([0, 18, 1, 2], "0b01@")]
)
def test_numbers_are_written_in_base_32_with_a_signed_last_digit(counts, text):
    assert (compress(counts), masks.decompress(text)) == (text, counts)


@pytest.mark.clause("masks.runs", "masks.compressed")
@given(STACKS)
def test_a_mask_survives_encoding(bitmaps):
    held = from_bitmaps(bitmaps)
    for row, bitmap in enumerate(bitmaps):
        assert compress(held.counts(row)) == compressed(bitmap)["counts"]
        for encode in compressed, uncompressed:
            assert all(np.array_equal(one, bitmap) for one in both(encode(bitmap), bitmap.shape))


@pytest.mark.clause("masks.compressed")
@given(st.lists(st.lists(st.integers(0, 2**27), min_size=1, max_size=9).filter(sum), min_size=1))
def test_counts_of_any_length_survive_compression_side_by_side(lists):
    size = [[1, sum(counts)] for counts in lists]
    given = [{"size": s, "counts": compress(c)} for s, c in zip(size, lists, strict=True)]
    areas = read_masks(given, size, str).sizes(np.arange(len(lists)))
    assert areas.tolist() == [sum(counts[1::2]) for counts in lists]
    assert [masks.decompress(mask["counts"]) for mask in given] == lists


@pytest.mark.clause("masks.polygon")
@pytest.mark.parametrize(
    ("rings", "expected"),
    [
        ([[1, 1, 5, 1, 1, 4]], [6, 7, 8, 11, 12, 16]),
        ([[0.5, 0.5, 2.5, 0.5, 2.5, 2.5, 0.5, 2.5]], [6, 7, 11, 12]),
        ([[-9, -9, 99, -9, 99, 99, -9, 99], [1, 1, 4, 1, 4, 4]], list(range(30))),
        ([[0, 0, 5, 4], [1, 1], [1, 1, 2, 1, 2, 2, 1, 2]], [6]),
        ([[10, 1, 20, 1, 20, 4]], []),
    ],
)
def test_a_polygon_holds_the_pixels_between_its_crossings(rings, expected):
    assert [positions(bitmap) for bitmap in both(rings, (5, 6))] == [expected] * 2


@pytest.mark.clause("masks.iou", "masks.crowd")
@each_engine
@given(STACKS, st.booleans())
def test_mask_iou_equals_counting_pixels(engine, bitmaps, crowd):
    pairs = [(a, b) for a in bitmaps for b in bitmaps]
    expected = [
        Fraction(int((a & b).sum()), int((a if crowd else a | b).sum()) or 1) for a, b in pairs
    ]
    records = [(record(a), record(b, iscrowd=crowd)) for a, b in pairs]
    assert overlaps(engine, "coco-segm", records, bitmaps[0].shape, arithmetic="exact") == expected


@pytest.mark.clause("masks.iou")
@each_engine
@pytest.mark.parametrize(
    ("arithmetic", "expected"),
    [("float64", 1 / 3), ("float32-input", 1 / 3), ("float32", float(np.float32(1 / 3)))],
)
def test_only_float32_rounds_a_mask_iou_to_a_single(engine, arithmetic, expected):
    pair = record(stretch(0, 10, 5, 6)), record(stretch(5, 10, 5, 6))
    assert one_overlap(engine, "coco-segm", *pair, (5, 6), arithmetic=arithmetic) == expected


@pytest.mark.clause("masks.iou")
@each_engine
def test_masks_as_large_as_the_limit_are_scored_exactly(engine):
    size, half = (46_340, 46_340), 46_340**2 // 2
    found, truth = ({"size": size, "counts": c} for c in ([half - 1, half + 1], [half, half]))
    pair = {"segmentation": found}, {"segmentation": truth}
    assert overlaps(engine, "coco-segm", [pair] * 3, size) == [half / (half + 1)] * 3


@pytest.mark.clause("masks.size")
@given(STACKS)
def test_a_masks_size_and_box_are_those_of_its_pixels(bitmaps):
    held = from_bitmaps(bitmaps)
    for row, bitmap in enumerate(bitmaps):
        y, x = np.nonzero(bitmap)
        box = (x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1) if len(x) else (0, 0, 0, 0)
        plain = masks.from_counts(uncompressed(bitmap)["counts"], *bitmap.shape)
        assert tuple(held.boxes()[row]) == masks.bounds(plain) == box
        assert held.sizes(np.array([row]))[0] == plain.size() == len(x)


@pytest.mark.clause("masks.size")
@pytest.mark.clause("overlap.shapes")
@pytest.mark.parametrize(
    ("name", "boxed", "detection_size", "small"),
    [
        ("coco-segm", True, "box", 1),
        ("coco-segm", True, "shape", 0.5),
        ("coco-segm", False, "box", 0.5),
        ("coco", True, "box", 1),
        ("coco", False, "box", 0.5),
    ],
)
def test_a_diagonal_line_is_small_unless_its_box_sizes_it(
    engine, name, boxed, detection_size, small
):
    dot, line = record(stretch(35, 4, 40, 40)), record(np.eye(40, dtype=bool))
    found = (
        [line | {"bbox": [0, 0, 40, 40]}, dot | {"bbox": [0, 35, 1, 4]}] if boxed else [line, dot]
    )
    protocol = replace(get_protocol(name), detection_size=detection_size)
    assert engine(from_coco(*documents([dot], found, 40, 40)), protocol).metrics["APs"] == small


@pytest.mark.parametrize("arithmetic", ["float64", "float32", "exact"])
@pytest.mark.parametrize(("rows", "ap50"), [(5, 1), (4, 0)])
def test_a_mask_within_another_matches_from_half_its_area(engine, arithmetic, rows, ap50):
    # Derived: 5 rows of 10 give an IoU of exactly 1/2, which is also the most that the areas allow.
    whole, part = np.ones((10, 6), bool), np.zeros((10, 6), bool)
    part[:rows] = True
    protocol = replace(get_protocol("coco-segm"), arithmetic=arithmetic)
    dataset = from_coco(*documents([record(whole)], [record(part)], 10, 6))
    assert engine(dataset, protocol).metrics["AP50"] == ap50


def test_masks_of_two_sizes_do_not_overlap_where_a_mistake_mixes_images(engine):
    dataset = from_coco(*documents(*[[record(np.ones((4, 6), bool))]] * 2, 4, 6))
    other = replace(dataset.detections, shapes={"mask": from_bitmaps([np.ones((4, 5), bool)])})
    assert engine(replace(dataset, detections=other), get_protocol("coco-segm")).metrics["AP"] == 0


@pytest.mark.parametrize("number", range(16))
def test_the_engines_agree_on_masks_in_blocks_of_any_size(number, monkeypatch):
    monkeypatch.setattr(ragged, "AT_ONCE", [1, 7, 50][number % 3])
    changes = [{"arithmetic": "exact"}, {"arithmetic": "float32"}, {"class_agnostic": True}]
    protocol = replace(get_protocol("coco-segm"), thresholds=(0.1, 0.5), **changes[number // 6])
    assert_agree(from_coco(*mask_scene(number)), protocol)
