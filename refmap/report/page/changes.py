"""What the page shows of two models: tables of changes, and images side by side."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from refmap.analysis.diff.objects import found_only_by
from refmap.analysis.diff.results import Change, ChangedImage, ChangedObject, Diff, Part
from refmap.analysis.explain.decisions import NO_DETECTION, Decisions, decisions_at, finders
from refmap.analysis.figures import signed
from refmap.kernel.dataset import Boxes, Dataset, Flags
from refmap.kernel.evaluate import area_suffix, metrics_of
from refmap.kernel.matching import Outcome
from refmap.report.page.drawings import Layer, Thumbnail, Thumbnails

IMAGES_DRAWN = 12


class ChangeRow(NamedTuple):
    """One metric, class, area range or slice under both models."""

    name: str
    change: Change
    more: dict[str, str]  # further cells, by their headings


def change_tables(found: Diff) -> dict[str, list[ChangeRow]]:
    """Make the rows of the tables of metrics, classes, area ranges and slices."""

    def counts(part: Part) -> dict[str, str]:
        return {"objects": f"{part.objects:,}", "won": f"{part.won:,}", "lost": f"{part.lost:,}"}

    tables: dict[str, list[ChangeRow]] = {"classes": [], "sizes": [], "slices": []}
    tables["metrics"] = [ChangeRow(name, change, {}) for name, change in found.metrics.items()]
    for name, part in found.classes.items():
        more = {"contribution": signed(part.contribution, 4), **counts(part)}
        tables["classes"].append(ChangeRow(name, found.per_class[name][found.metric], more))
    for name, part in found.sizes.items():
        tables["sizes"].append(ChangeRow(f"AP{name}", found.metrics[f"AP{name}"], counts(part)))
    for name, each in found.slices.items():
        more = {"images": f"{each.images:,}", "objects": f"{each.objects:,}"}
        tables["slices"].append(ChangeRow(name, each.metrics[found.metric], more))
    return tables


class SideBySide(NamedTuple):
    """One image as model A and model B see it, with the objects that only one of them finds."""

    counts: ChangedImage
    panels: list[Thumbnail]
    won: list[ChangedObject]
    lost: list[ChangedObject]


def side_by_side(found: Diff, thumbnails: Thumbnails) -> Iterator[SideBySide]:
    """Draw the images that changed most, with the won and the lost objects marked in both."""
    size = area_suffix(metrics_of(found.protocol)[found.metric].size_range)
    a, b = (decisions_at(result, found.iou, size) for result in (found.a, found.b))
    won, lost = found_only_by(b, a), found_only_by(a, b)
    for counts in found.images[:IMAGES_DRAWN]:
        image = counts.image
        panels = [
            _layers(model, score, image, won, lost)
            for model, score in zip((a, b), found.scores, strict=True)
        ]
        # An image without ground truth may be known from only one model's detections.
        dataset = found.a.dataset if image in found.a.dataset.images else found.b.dataset
        yield SideBySide(
            counts,
            thumbnails.draw(dataset, image, panels),
            [each for each in found.won if each.image == image],
            [each for each in found.lost if each.image == image],
        )


def _layers(
    model: Decisions, score: float | None, image: str, won: Flags, lost: Flags
) -> list[Layer]:
    """Choose what to draw of one model in one image, as the comparison counts it.

    That is the objects, the detections that match a won or a lost one, and the false positives from
    ``score`` up.
    """
    dataset, ranked = model.result.dataset, model.result.ranking.order
    truths, detections = dataset.truths, dataset.detections
    here = _in_image(dataset, truths, image)
    own = ranked[_in_image(dataset, detections, image)[ranked]]
    false = own[model.matches.outcome[own] == Outcome.FALSE_POSITIVE.value]
    if score is not None:
        false = false[detections.score[false] >= score]
    changed = here & (won | lost)
    true = finders(model.matches)[changed]
    return [
        Layer("unchanged", truths, np.flatnonzero(here & ~changed & model.matches.counted)),
        Layer("won", truths, np.flatnonzero(here & won)),
        Layer("lost", truths, np.flatnonzero(here & lost)),
        Layer("true", detections, true[true != NO_DETECTION]),
        Layer("false", detections, false),
    ]


def _in_image(dataset: Dataset, boxes: Boxes, image: str) -> Flags:
    """Mark the boxes of the image with this name, which the dataset need not have."""
    return np.isin(boxes.image, [n for n, name in enumerate(dataset.images) if name == image])
