"""The protocols side by side, and each convention and mistake on its smallest scene."""

import math
from dataclasses import replace
from pathlib import Path
from textwrap import shorten

from matplotlib.figure import Figure

from refmap.analysis.variants.mistakes import MISTAKES, USUAL_CUT_OFFS, Mistake
from refmap.analysis.variants.variant import Variant, run
from refmap.conventions import CONVENTIONS, is_mean_over_classes
from refmap.formats.protocol_file import setting_text
from refmap.kernel.arithmetic import Number
from refmap.kernel.dataset import Dataset
from refmap.kernel.evaluate import Result, evaluate
from refmap.oracle.conformance.vectors import Vector, load_vectors
from refmap.protocols import PROTOCOLS
from refmap.report import plots
from refmap.report.terminal.protocols import HEADERS, LEGEND, main_conventions

# On its smallest vector this mistake raises AP, which is the opposite of its usual effect.
CLEAREST_VECTOR = {"deletes-difficult": "voc2007-difficult-absorbs"}


def table(headers: list[str], rows: list[list[str]]) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + "\n"


def shown(value: Number | None) -> str:
    return "undefined" if value is None else f"{float(value):.4g}"


def side_by_side() -> str:
    rows = [[f"`{name}`", *main_conventions(entry.protocol)] for name, entry in PROTOCOLS.items()]
    legend = "".join(f"- {entry}\n" for entry in LEGEND)
    return f"{legend}\n```{{container}} compact\n{table(HEADERS, rows)}```\n"


def tools() -> str:
    rows = [[f"`{name}`", p.stands_for, p.not_modelled] for name, p in PROTOCOLS.items()]
    return table(["protocol", "stands for", "where the tool differs from the protocol"], rows)


def drawn(result: Result, name: str, folder: Path) -> str:
    """Draw each image of a scene, with its boxes by outcome."""
    if not is_mean_over_classes(result.protocol):  # the matches are the same either way
        by_class = replace(result.protocol, pooled_curve=False, mean_over_images=False)
        result = evaluate(result.dataset, by_class)
    images = result.dataset.images
    markdown = f"```{{picture}} {name}.svg\nThe scene {name}, with its boxes by outcome.\n```\n\n"
    if (folder / f"{name}.svg").exists():  # several conventions share a vector
        return markdown
    # No layout engine: it would shrink the axes after the tags have been placed.
    figure = Figure(figsize=(5.2, 3.6 * len(images) - 0.9))
    grid = figure.subplots(len(images), squeeze=False, gridspec_kw={"hspace": 0.7})
    for ax, image in zip(grid.flat, images, strict=True):
        plots.image_boxes(result, image, ax=ax)
    plots.save(ax, folder / f"{name}.svg")
    return markdown


def smallest_vector(convention: str) -> Vector:
    """Of the vectors that tell most of the convention's values apart, that of fewest boxes."""
    changed = [vector for vector in load_vectors() if convention in dict(vector.changes)]
    return min(
        changed,
        key=lambda vector: (
            vector.protocol_name not in ("coco", "voc2012"),
            -sum(name == convention for name, _ in vector.changes),
            len(vector.scene.dataset().truths) + len(vector.scene.detections),
        ),
    )


def convention(name: str, folder: Path, vector_name: str | None = None) -> str:
    """Draw a vector, and tabulate one of its metrics under each value of a convention.

    The vector is the one named, or else the smallest on which the convention matters.
    """
    named = [vector for vector in load_vectors() if vector.name == vector_name]
    vector = named[0] if vector_name else smallest_vector(name)
    own = getattr(vector.protocol, name)
    values = [own, *(value for changed, value in vector.changes if changed == name)]
    dataset = vector.scene.dataset()
    results = [evaluate(dataset, replace(vector.protocol, **{name: v})) for v in values]
    first, second = (result.metrics for result in results[:2])
    # A value that moves no metric adds or drops one.
    moved = [m for m in first if m in second and shown(first[m]) != shown(second[m])]
    metric = (moved or [m for m in first | second if (m in first) != (m in second)])[0]
    rows = [
        [
            f"`{shorten(setting_text(name, value).replace(',', ', '), 40, placeholder=' ...')}`",
            shown(result.metrics[metric]) if metric in result.metrics else "not reported",
        ]
        for value, result in zip(values, results, strict=True)
    ]
    for row, value in zip(rows, values, strict=True):
        if value is None and name in ("classes", "images"):
            row[0] += f", so all {name} are scored"
    text = f"*Example.* {vector.description} ({{vector}}`{vector.name}`)\n\n"
    text += f"The picture and the table's first row follow the protocol `{vector.protocol_name}`."
    text += f"\n\n{table([name, metric], rows)}"
    return text + drawn(results[0], vector.name, folder)


def conventions(folder: Path) -> str:
    """Describe each convention, those of plain boxes first.

    A step on a tool's input files has no vector, so it gets no scene.
    """

    def is_special(name: str) -> bool:
        row = CONVENTIONS[name]
        return bool(row.needs) or row.stage in ("selection", "input") or name in ("shape", "sigmas")

    text = ""
    for name in sorted(CONVENTIONS, key=is_special):
        row = CONVENTIONS[name]
        text += f"### `{name}`\n\n{row.wording} See {{clause}}`{row.clause}`.\n\n"
        if row.stage != "input":
            text += convention(name, folder)
    return text


def undrawn(dataset: Dataset) -> str:
    """The annotation ids and stated areas that matter in a scene, which a picture cannot show."""
    truths, text = dataset.truths, ""
    ids = truths.annotation_id.tolist()
    for number, (key, area) in enumerate(zip(ids, truths.area.tolist(), strict=True), start=1):
        if key == 0 or (key is not None and ids.count(key) > 1):
            text += f"The object T{number} has the annotation id {key}. "
        sides = truths.box[number - 1, 2:]
        if truths.form == "corners":
            sides = sides - truths.box[number - 1, :2]
        if not math.isnan(area) and not math.isclose(area, sides.prod()):
            text += f"The annotation of the object T{number} states an area of {area:g}. "
    return text


def smallest_exposing(mistake: Mistake) -> tuple[Vector, Result, Result, str]:
    """The vector of fewest boxes on which a mistake shows, its two results, and a moved metric."""
    listing = [vector for vector in load_vectors() if mistake.name in vector.mistakes]
    listing.sort(
        key=lambda vector: (
            vector.name != CLEAREST_VECTOR.get(mistake.name),
            len(vector.scene.dataset().truths) + len(vector.scene.detections),
        )
    )
    for vector in listing:
        right, wrong = (
            run(vector.scene.dataset(), Variant(vector.protocol_name, vector.protocol, (), made))
            for made in [(), (mistake,)]
        )
        for metric, value in right.metrics.items():
            if shown(value) != shown(wrong.metrics[metric]):
                return vector, right, wrong, metric
    raise LookupError(f"no vector exposes {mistake.label}")


def described(variants: list[Mistake]) -> str:
    """Say what one mistake does, in each of its variants, and where it was seen."""
    first = variants[0]
    if len(variants) == 1:
        return f"{first.explanation} Seen in {first.seen_in}."
    if first.keeps_scores:  # the variants differ only in a number
        return (
            f"Detections with low scores are dropped before evaluation. Seen in {first.seen_in}."
            f" The usual cut-offs are {', '.join(map(str, USUAL_CUT_OFFS))}. Each cut-off has two"
            " variants, since a score that equals the cut-off may be kept or dropped."
        )
    is_seen_alike = len({each.seen_in for each in variants}) == 1
    text = "This mistake comes in several variants:\n"
    for each in variants:
        text += f"\n- `{each.label}`: {each.explanation}"
        if not is_seen_alike:
            text += f" Seen in {each.seen_in}."
    return f"{text}\n\nSeen in {first.seen_in}." if is_seen_alike else text


def mistakes(folder: Path) -> str:
    """Each mistake of the catalogue, with what it makes of its smallest vector."""
    by_name: dict[str, list[Mistake]] = {}
    for mistake in MISTAKES:
        by_name.setdefault(mistake.name, []).append(mistake)
    text = ""
    for name, (mistake, *others) in by_name.items():
        vector, right, wrong, metric = smallest_exposing(mistake)
        rule = f"The mistake breaks the rule {{clause}}`{mistake.clause}`."
        text += f"### `{name}`\n\n{described([mistake, *others])}\n\n{rule}\n\n"
        text += f"*Example.* {vector.description} ({{vector}}`{vector.name}`)\n\n"
        text += undrawn(right.dataset)
        text += f"The picture shows the correct matches. Under `{vector.protocol_name}`, {metric}"
        text += f" is **{shown(right.metrics[metric])}**. With"
        text += f" `{mistake.label}`," if others else " the mistake,"
        text += f" {metric} is **{shown(wrong.metrics[metric])}**.\n\n"
        text += drawn(right, vector.name, folder)
    return text
