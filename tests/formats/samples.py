"""Small files in each format, and datasets as plain rows."""

import io
import json

import pytest
from PIL import Image

from refmap.exceptions import InputError
from refmap.formats.load import load


def write(folder, contents):
    """Bytes and text are written as they are, other data as JSON, and `None` makes a folder."""
    for name, content in contents.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.mkdir()
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_bytes(
                (content if isinstance(content, str) else json.dumps(content)).encode()
            )


def annotation(**changes):
    return {"id": 1, "image_id": 1, "category_id": 1, "bbox": [10, 20, 30, 40], **changes}


def detection(**changes):
    return {"image_id": 1, "category_id": 1, "bbox": [10, 20, 30, 40], "score": 0.5, **changes}


def coco(*annotations, **changes):
    """Images a.jpg and b.jpg, each 100 by 200, and the classes cat and dog."""
    sized = {"width": 100, "height": 200}
    return {
        "images": [
            {"id": 1, "file_name": "a.jpg", **sized},
            {"id": 2, "file_name": "b.jpg", **sized},
        ],
        "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
        "annotations": list(annotations),
        **changes,
    }


def voc_object(name="cat", box=(10, 20, 40, 60), more=""):
    tags = ("xmin", "ymin", "xmax", "ymax")
    corners = "".join(f"<{tag}>{value}</{tag}>" for tag, value in zip(tags, box, strict=True))
    return f"<object>{more}<name>{name}</name><bndbox>{corners}</bndbox></object>"


def voc(*objects, size=(100, 200), more=""):
    sized = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation>\n{more}{sized}\n{''.join(objects)}\n</annotation>\n"


def picture(size, orientation=1):
    exif, stream = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    Image.new("L", size).save(stream, "JPEG", exif=exif)
    return stream.getvalue()


def rows(dataset, boxes):
    """`(image, class, x1, y1, x2, y2)` for each box."""
    corners = boxes.box.copy()
    if boxes.form == "sizes":
        corners[:, 2:] += corners[:, :2]
    listed = zip(boxes.image, boxes.label, corners.tolist(), strict=True)
    return [(dataset.images[image], dataset.classes[label], *box) for image, label, box in listed]


def truths(dataset):
    return rows(dataset, dataset.truths)


def detections(dataset):
    listed = zip(rows(dataset, dataset.detections), dataset.detections.score, strict=True)
    return [(*row, score) for row, score in listed]


def notices(holder):
    return {notice.code: notice.message for notice in holder.notices}


def refusal(*paths, **options):
    with pytest.raises(InputError) as caught:
        load(*paths, **options)
    return str(caught.value)


def cvat(*shapes):
    """The shapes on a.jpg, and b.jpg without any."""
    labels = "".join(f"<label><name>{name}</name></label>" for name in ("cat", "dog"))
    return (
        f"<annotations><meta><task><labels>{labels}</labels></task></meta>"
        f'<image name="x/a.jpg" width="100" height="200">{"".join(shapes)}</image>'
        '<image name="x/b.jpg" width="100" height="200"/></annotations>'
    )


def labelme(*shapes):
    listed = [{"label": "cat", "shape_type": "polygon", **shape} for shape in shapes]
    return {"version": "5.5.0", "shapes": listed, "imageWidth": 100, "imageHeight": 200}
