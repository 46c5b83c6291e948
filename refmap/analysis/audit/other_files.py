"""Whether a log is of these files: its classes and its counts against theirs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from refmap.analysis.audit.fit import fit
from refmap.formats.logs.claims import Claim, PrintedEvaluation
from refmap.formats.readers.unjoined import some
from refmap.kernel.dataset import Dataset, Indices, Notice
from refmap.protocols import yolo_protocol
from refmap.releases import RELEASES
from refmap.spelling import option
from refmap.steps import refusal
from refmap.steps.labels import with_label_rules


def with_classes_of(
    evaluation: PrintedEvaluation, dataset: Dataset
) -> tuple[PrintedEvaluation, list[Notice]]:
    """Rename a log's classes to those of the files, where one has numbers or they differ in case.

    A log lists its classes in the order of their ids: all of them, or those that have objects.
    """
    names = list(dict.fromkeys(c.class_name for c in evaluation.claims if c.class_name))
    if set(names) <= set(dataset.classes):
        return evaluation, []
    folded = {name.casefold(): name for name in dataset.classes}
    joined = {name: folded[name.casefold()] for name in names if name.casefold() in folded}
    joined |= {name: name for name in set(names) & set(dataset.classes)}
    notices = []
    with_truth = [dataset.classes[label] for label in np.unique(dataset.truths.label)]
    numbered = all(name.isdecimal() for name in names), all(map(str.isdecimal, dataset.classes))
    for own in with_truth, list(dataset.classes):
        if (
            not joined
            and len(own) == len(names)
            and any(numbered)
            and evaluation.tool != "cartucho"
        ):
            joined = dict(zip(names, own, strict=True))
            pairs = some(f"{theirs} as {ours}" for theirs, ours in joined.items())
            message = f"The log's classes were joined to those of the files by order: {pairs}."
            notices.append(Notice("classes-joined-by-order", message))
    claims = (
        replace(claim, class_name=joined.get(claim.class_name or "", claim.class_name))
        for claim in evaluation.claims
    )
    return replace(evaluation, claims=tuple(claims)), notices


def with_empty_classes(dataset: Dataset, evaluations: Sequence[PrintedEvaluation]) -> Dataset:
    """Add the classes that a log names and the files lack, since Darknet's mean counts them."""
    named = dict.fromkeys(c.class_name for one in evaluations for c in one.claims if c.class_name)
    known = set(dataset.classes)
    if not (new := tuple(name for name in named if name not in known)):
        return dataset
    return replace(
        dataset,
        classes=dataset.classes + new,
        class_ids=dataset.class_ids and dataset.class_ids + (None,) * len(new),
        frequency=dataset.frequency and dataset.frequency + ("",) * len(new),
    )


def counts_of(dataset: Dataset) -> dict[str, int]:
    """Count the images, classes, objects and detections of a dataset."""
    tables = "images", "classes", "truths", "detections"
    return {name: len(getattr(dataset, name)) for name in tables}


def count_differences(claims: Sequence[Claim], dataset: Dataset) -> list[tuple[Claim, int, str]]:
    """List the log's counts of images, objects or detections that these files cannot give.

    A count may leave out crowds, difficult objects, or labels that YOLO drops. Each item has the
    claim, the files' own count, and a sentence that says so.
    """

    def by_class(labels: Indices) -> dict[str | None, int]:
        counts = np.bincount(labels, minlength=len(dataset.classes)).tolist()
        return {None: len(labels), **dict(zip(dataset.classes, counts, strict=False))}

    # YOLO's validators merge repeated labels and drop faulty images before they count.
    as_read = [dataset]
    for validator in map(yolo_protocol, RELEASES if dataset.yolo.findings else ()):
        if not refusal(dataset, validator):
            as_read.append(with_label_rules(dataset, validator))
    truths = dataset.truths
    labels = [one.truths.label for one in as_read]
    labels += [truths.label[~truths.crowd], truths.label[~truths.difficult]]
    readings: dict[str | None, list[dict[str | None, int]]] = {
        "objects": [by_class(some_labels) for some_labels in labels],
        "detections": [by_class(dataset.detections.label)],
        "images": [{None: len(one.images)} for one in as_read],
    }
    differences = []
    for claim in sorted(claims, key=lambda claim: claim.class_name is not None):
        if claim.metric in readings and (claim.metric != "images" or claim.class_name is None):
            held = [counts.get(claim.class_name, 0) for counts in readings[claim.metric]]
            if claim.value is not None and not any(fit(claim, count) for count in held):
                of = f" of {claim.class_name}" if claim.class_name else ""
                said = f"The log counts {claim.value:,.0f} {claim.metric}{of}"
                differences.append((claim, held[0], f"{said}; these files hold {held[0]:,}."))
    return differences


def signs_of_other_files(
    evaluation: PrintedEvaluation, dataset: Dataset, *, fits: bool
) -> Iterator[Notice]:
    """Yield notices if a log's counts or classes, or the images detected, suggest other files.

    If the claims are reproduced, as ``fits`` says, only counts that differ are mentioned.
    """
    differences = count_differences(_with_totals(evaluation), dataset)
    totals = [one for one in differences if one[0].class_name is None]
    if shown := totals or differences[:3]:
        sentences = " ".join(sentence for _, _, sentence in shown)
        if (more := len(differences) - len(shown)) > 1:
            sentences += f" {more:,} counts of classes differ too."
        yield Notice("counts-differ", sentences)
    if fits:
        return
    labels = np.union1d(dataset.truths.label, dataset.detections.label)
    with_boxes = {dataset.classes[label] for label in labels}
    scored = dict.fromkeys(c.class_name for c in evaluation.claims if c.class_name and c.value)
    if without_boxes := [name for name in scored if name not in with_boxes]:
        message = f"The log scores classes that these files have no box of: {some(without_boxes)}."
        yield Notice("other-classes", message)
    annotated = np.unique(dataset.truths.image)
    covered = np.count_nonzero(np.isin(annotated, dataset.detections.image))
    if covered < len(annotated) / 2:
        yield Notice(
            "other-split",
            f"Only {covered:,} of the {len(annotated):,} images with objects have a detection, so"
            " the results seem to be for another split. Give its ground truth, or list its images"
            f" with {option('image_set')}.",
        )


def _with_totals(evaluation: PrintedEvaluation) -> list[Claim]:
    """Return the claims with a total of objects, which Cartucho's mAP prints only by class."""
    claims = list(evaluation.claims)
    rows = [claim for claim in claims if claim.metric == "objects"]
    if rows and evaluation.tool and all(claim.class_name for claim in rows):
        claims.append(replace(rows[0], class_name=None, value=sum(c.value or 0 for c in rows)))
    return claims
