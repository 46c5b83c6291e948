"""Each conformance vector as a reader wants it: a picture, its boxes, and its answer."""

from dataclasses import replace
from html import escape

import refmap
from docs._ext import clauses
from docs._ext.gallery import shown, table
from refmap.engines import as_records
from refmap.oracle.conformance.vectors import Vector, load_vectors
from refmap.reference.dataset import Detection, GroundTruth
from refmap.reference.keypoints import Pose
from refmap.reference.masks import Mask
from refmap.reference.overlap import rectangle
from refmap.reference.polygons import Polygon
from refmap.report.records import Record

MOST_ROWS = 12
WIDTH, HEIGHT, MARGIN = 260, 150, 16  # of a picture, in pixels of the page
STYLE_OF_OUTCOME = {"true-positive": "hit", "false-positive": "miss"}


def outline(item: GroundTruth | Detection) -> list[list[tuple[float, float]]]:
    """List the closed paths that show an item: its shape if that is scored, or else its box."""

    def box(x1: float, y1: float, x2: float, y2: float) -> list[tuple[float, float]]:
        return [(x1, y1), (x2, y1), (x2, y2), (x1, y2)]

    if isinstance(item.shape, Polygon):
        return [item.shape.corners]
    if isinstance(item.shape, Mask) and item.shape.runs:
        pixels = (divmod(pixel, item.shape.height) for run in item.shape.runs for pixel in run)
        return [box(x, y, x + 1, y + 1) for x, y in pixels]
    held = rectangle(item.box, refmap.Protocol())
    paths = [box(float(held.x1), float(held.y1), float(held.x2), float(held.y2))]
    if isinstance(item.shape, Pose):
        points = [p for p in item.shape.points if p.labelled or isinstance(item, Detection)]
        paths += [box(p.x - 1, p.y - 1, p.x + 1, p.y + 1) for p in points]
    return paths


def picture(image: str, items: list[tuple[str, str, GroundTruth | Detection]]) -> str:
    """Draw one image as inline SVG. Each item comes with its name and its CSS class."""
    outlines = [outline(item) for *_, item in items]
    xs, ys = zip(*(point for paths in outlines for path in paths for point in path), strict=True)
    scale = min(WIDTH / (max(xs) - min(xs) or 1), HEIGHT / (max(ys) - min(ys) or 1))

    def at(x: float, y: float) -> tuple[float, float]:
        return round((x - min(xs)) * scale + MARGIN, 1), round((y - min(ys)) * scale + MARGIN, 1)

    names_at: dict[tuple[float, float], list[str]] = {}  # boxes that coincide share one label
    drawn = ""
    for (name, style, item), paths in zip(items, outlines, strict=True):
        placed = [[at(*point) for point in path] for path in paths]
        steps = "".join("M" + "L".join(f"{x} {y}" for x, y in path) + "Z" for path in placed)
        drawn += f'<path class="{style}" d="{steps}"/>'
        left, heights = min(x for x, _ in placed[0]), [y for path in placed for _, y in path]
        baseline = max(heights) + 12 if isinstance(item, Detection) else min(heights) - 3
        names_at.setdefault((left, baseline), []).append(name)
    right = at(max(xs), 0)[0]
    for (x, y), names in names_at.items():
        label = ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} more"
        drawn += f'<text class="nohighlight" x="{x}" y="{y:.1f}">{label}</text>'
        right = max(right, x + 6 * len(label))
    size = f'width="{right + MARGIN:.0f}" height="{at(0, max(ys))[1] + MARGIN:.0f}"'
    caption = f"<figcaption>image {escape(image)}</figcaption>"
    return f'<figure><svg {size} role="img" aria-label="The boxes">{drawn}</svg>{caption}</figure>'


def name_of(record: Record) -> str:
    """Name a row of decisions as the pictures do, such as T1 or D2."""
    return f"T{record['truth']}" if record["kind"] == "truth" else f"D{record['detection']}"


def scene(vector: Vector) -> str:
    """Show a vector's images and boxes, with each outcome at the protocol's lowest threshold."""
    by_class = replace(vector.protocol, pooled_curve=False, mean_over_images=False)  # same matches
    result = refmap.evaluate(vector.scene.dataset(), by_class)
    decisions = {name_of(record): record for record in refmap.decision_records(result)}
    records = as_records(result.dataset, vector.protocol)
    by_image: dict[str, list[tuple[str, str, GroundTruth | Detection]]] = {}
    for truth in records.truths:
        by_image.setdefault(truth.image, []).append((f"T{truth.record + 1}", "truth", truth))
    for found in records.detections:
        name = f"D{found.record + 1}"
        style = STYLE_OF_OUTCOME.get(decisions[name]["outcome"], "ignored")
        by_image.setdefault(found.image, []).append((name, style, found))
    rows = [
        [
            *(name, record["image"], record["class"]),
            ", ".join(f"{record[f'box_{n}']:.10g}" for n in range(1, 5)),
            "" if record["score"] is None else f"{record['score']:.10g}",
            record["outcome"].replace("-", " ").replace("absorbed", "ignored"),
        ]
        for name, record in sorted(decisions.items(), key=lambda item: item[0][0] == "D")
    ]
    if len(rows) > MOST_ROWS:
        rows[MOST_ROWS - 1 :] = [[f"{len(rows) - MOST_ROWS + 1} more", *[""] * 5]]
    pictures = "".join(picture(image, items) for image, items in by_image.items())
    boxes = table(["box", "image", "class", "xywh", "score", "outcome"], rows) if rows else ""
    return f'<div class="scene">{pictures}</div>\n\n```{{container}} compact\n{boxes}\n```\n\n'


def vectors() -> str:
    """Each vector, with its scene, its answer, the clauses that it holds, and its file."""
    text = ""
    for vector in load_vectors():
        cited = [c.name for c in clauses.trace().clauses.values() if vector.name in c.vectors]
        answer = ", ".join(f"{m} {shown(v)}" for m, v in vector.expected.items() if v is not None)
        text += f"(vector-{vector.name})=\n## {vector.name}\n\n{vector.description}\n\n"
        text += scene(vector)
        text += f"Under `{vector.protocol_name}` the answer is {answer or 'undefined'}. It holds "
        text += ", ".join(f"{{clause}}`{name}`" for name in cited)
        text += f". {{download}}`Download it </spec/vectors/{vector.name}.json>`.\n\n"
    return text
