"""Joining the entries of ``evalImgs``, which may come from many batches, into one batch.

As in pycocotools, an entry counts for the category and image at whose position it stands, whatever
it was computed for. So a program may reorder, relabel or repeat images, as a bootstrap does.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress, count
from typing import Any, NamedTuple

import numpy as np

from refmap.cocoeval.batch import Batch, Columns, Record
from refmap.cocoeval.entries import Entries
from refmap.cocoeval.gathering import empty_batch
from refmap.cocoeval.params import Params, as_ids, category_ids, normalised
from refmap.exceptions import InputError
from refmap.kernel.dataset import Indices
from refmap.kernel.shapes.ragged import firsts, spread
from refmap.kernel.sorting import stable_order

NOTHING = -1


class Layout(NamedTuple):
    """Which group of which batch stands at each category (row) and image (column) of ``evalImgs``.

    A group is one image and category. Both arrays have ``NOTHING`` where the entry is ``None``.
    """

    category_ids: list[Any]
    image_ids: list[Any]
    batches: list[Batch]
    batch: Indices  # into `batches`
    group: Indices  # as that batch numbers them


def layout_of_batch(batch: Batch) -> Layout:
    """Lay out one batch's groups as ``evaluate`` does."""
    shape, groups = (len(batch.categories), len(batch.images)), batch.groups()
    group = np.full(shape, NOTHING)
    group.flat[groups] = groups
    source = np.where(group == NOTHING, NOTHING, 0)
    return Layout(category_ids(batch.params), batch.params.imgIds, [batch], source, group)


def layout_of_entries(entries: Sequence[Any], evaluated: Params) -> Layout:
    """Read the layout of ``evalImgs``, whose axes are those of ``_paramsEval``, or refuse it."""
    categories, images = category_ids(evaluated), as_ids(evaluated.imgIds)
    shape = len(categories), len(evaluated.areaRng), len(images)
    if len(entries) != np.prod(shape):
        raise InputError(
            f"evalImgs has {len(entries):,} entries, but _paramsEval describes {shape[0]}"
            f" categories, {shape[1]} area ranges and {shape[2]:,} images; make them agree or, to"
            " score fewer images or categories, change params and leave _paramsEval as it is"
        )
    sources: dict[Entries, int] = defaultdict(count().__next__)  # a new one gets the next index
    is_present = bytes([entry is not None for entry in entries])
    places = np.flatnonzero(np.frombuffer(is_present, bool))
    present = list(compress(entries, is_present))
    source, group, area = np.full((3, *shape), NOTHING, dtype=np.int32)
    try:
        source.flat[places] = [sources[entry.source] for entry in present]
        group.flat[places] = [entry.group for entry in present]
        area.flat[places] = [entry.area_index for entry in present]
    except AttributeError:
        raise TypeError("evalImgs holds entries that refmap's COCOeval did not make") from None
    if np.any(source != source[:, :1]) or np.any(group != group[:, :1]):
        raise InputError(
            "evalImgs has other images or categories in one area range than in another; order it by"
            " category, then area range, then image, and treat every area range alike"
        )
    batches, has_entry = [one.batch for one in sources], source[:, 0] != NOTHING
    for position, bounds in enumerate(evaluated.areaRng):
        # Each pair of a batch and one of its area ranges, as one number.
        pairs = (area[:, position] * len(batches) + source[:, position])[has_entry]
        for area_index, batch in (divmod(n, len(batches)) for n in np.unique(pairs).tolist()):
            made = batches[batch].params
            _require_settings(
                _matching(made, made.areaRng[area_index]), _matching(evaluated, bounds)
            )
    return Layout(categories, images, batches, source[:, 0], group[:, 0])


def _matching(params: Params, area_range: Any) -> dict[str, Any]:
    """Give the settings that decide the matches in an entry of ``evalImgs``."""
    return {
        "areaRng": list(area_range),
        "maxDets": max(params.maxDets),
        "iouThrs": list(params.iouThrs),
        "kpt_oks_sigmas": list(getattr(params, "kpt_oks_sigmas", ())),
    }


def _require_settings(made_with: dict[str, Any], described: dict[str, Any]) -> None:
    """Refuse an entry that was made with other settings than it would now be scored with."""
    for name in made_with:
        if made_with[name] != described[name]:
            raise InputError(
                f"evalImgs has an entry that was made with other {name} than _paramsEval states;"
                " give every evaluator the same params before it evaluates"
            )


def merge(layout: Layout, ground_truth: Any, params: Params) -> Batch:
    """Make one batch of the images and categories of a layout that ``params`` names."""
    given, params = params, normalised(params)
    if params.useCats:
        params.catIds = list(dict.fromkeys(as_ids(given.catIds)))  # the order of the arrays' axis
    for batch in layout.batches:
        if (batch.params.iouType, batch.params.useCats) != (params.iouType, params.useCats):
            raise InputError("iouType or useCats has changed since evaluate(); call that again")
    layout = _narrowed(layout, category_ids(params), as_ids(given.imgIds))
    params.imgIds = layout.image_ids
    merged = empty_batch(ground_truth, params)
    params.imgIds, records = _in_scoring_order(layout.image_ids), _image_records(layout)
    merged.images = [
        records.get(column, image) | {"id": params.imgIds[column]}
        for column, image in enumerate(merged.images)
    ]
    if not layout.batches:
        return merged
    new_groups = np.flatnonzero(layout.batch != NOTHING)
    # Each batch numbers its own groups from 0. With these offsets, all numbers differ.
    offsets = firsts(np.array([len(one.images) * len(one.categories) for one in layout.batches]))
    old_groups = offsets[layout.batch.flat[new_groups]] + layout.group.flat[new_groups]
    for table in "objects", "objects_by_id", "detections":
        columns = _concatenate([getattr(one, table) for one in layout.batches], offsets)
        setattr(merged, table, _regroup(columns, old_groups, new_groups))
    return merged


def _narrowed(layout: Layout, categories: list[Any], images: list[Any]) -> Layout:
    """Keep the images that ``params`` names, with one row for each of its categories."""
    named = set(images)
    if len(images) == len(layout.image_ids) and named <= set(layout.image_ids):
        layout = layout._replace(image_ids=images)  # a bootstrap may leave _paramsEval as it was
    elif len(named) < len(images):
        raise InputError(
            "params.imgIds repeats an image, but evalImgs is not laid out by that list; repeat the"
            " image's entries there too, and give _paramsEval the same imgIds"
        )
    columns = [column for column, image in enumerate(layout.image_ids) if image in named]
    row_of = {category: row for row, category in enumerate(layout.category_ids)}
    rows = [row_of.get(category, -1) for category in categories]  # -1 is the blank row added below
    blank = np.full((1, len(layout.image_ids)), NOTHING)
    batch, group = (np.vstack([one, blank])[np.ix_(rows, columns)] for one in layout[-2:])
    return Layout(categories, [layout.image_ids[c] for c in columns], layout.batches, batch, group)


def _in_scoring_order(image_ids: list[Any]) -> list[Any]:
    """Give images ids that rise, since equal scores are ranked by image id.

    They keep their own if those rise. If any is repeated or out of order, all are numbered from 1.
    """
    rising: list[Any] = np.unique(image_ids).tolist()
    return rising if rising == image_ids else list(range(1, len(image_ids) + 1))


def _image_records(layout: Layout) -> dict[int, Record]:
    """Give the record, with its size, of the image in each column that has entries."""
    rows, columns = np.nonzero(layout.batch != NOTHING)
    batch, group = layout.batch[rows, columns], layout.group[rows, columns]
    counts = np.array([len(one.images) for one in layout.batches], dtype=np.int64)
    records = [record for one in layout.batches for record in one.images]
    source = firsts(counts)[batch] + group % counts[batch]
    found: dict[int, Record] = {}
    for pair in np.unique(columns * len(records) + source).tolist():
        column, record = pair // len(records), records[pair % len(records)]
        if (other := found.setdefault(column, record))["id"] != record["id"]:
            raise InputError(
                f"evalImgs has entries of the images {other['id']!r} and {record['id']!r} in the"
                " place of one image; order it by category, then area range, then image"
            )
    return found


def _concatenate(tables: list[Columns], offsets: Indices) -> Columns:
    """Join tables that have the same columns, adding each table's offset to its group numbers."""
    joined = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    joined["group"] += np.repeat(offsets[: len(tables)], [len(table["group"]) for table in tables])
    return joined


def _regroup(columns: Columns, old_groups: Indices, new_groups: Indices) -> Columns:
    """Copy the rows of each old group, which may be listed twice, into the new group beside it.

    The rows keep their order, and those of any other group are left out.
    """
    order = stable_order(columns["group"])
    sizes = np.bincount(columns["group"], minlength=old_groups.max(initial=0) + 1)
    rows = order[spread(firsts(sizes)[old_groups], sizes[old_groups])]
    groups, as_given = np.repeat(new_groups, sizes[old_groups]), stable_order(rows)
    rows = rows[as_given]
    return {name: column[rows] for name, column in columns.items()} | {"group": groups[as_given]}
