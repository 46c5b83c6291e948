"""One scene of upright boxes, written in every format.

An object is `(image, class, xyxy)`, and a detection has a score as well. A writer takes a list of
them and the stem of its file or folder. It returns the path to give to refmap, and the files.
"""

import json

from tests.formats.samples import annotation, coco, detection, labelme, voc, voc_object

WIDTH, HEIGHT = 128, 256  # powers of two, so that normalising loses nothing
NAMES = ("cat", "traffic light", "梨")
IMAGES = ("a", "b", "c")
NAME_LIST = "\n".join(NAMES)
SIZE_TABLE = "name,width,height\n" + "".join(f"{name},{WIDTH},{HEIGHT}\n" for name in IMAGES)


def xywh(box):
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def cxcywh(box):
    x, y, w, h = xywh(box)
    return [x + w / 2, y + h / 2, w, h]


def normalised(box):
    return [value / side for value, side in zip(box, [WIDTH, HEIGHT] * 2, strict=True)]


def row(*values, separator=" "):
    return separator.join(map(str, values))


def by_image(objects, convert):
    """For each image's name, `convert(class, box, *score)` of each of its objects."""
    return {
        name: [convert(*rest) for at, *rest in objects if at == image]
        for image, name in enumerate(IMAGES)
    }


def one_file(path, content):
    return path, {path: content}


def folder_of(stem, suffix, objects, convert, join="\n".join):
    listed = by_image(objects, convert)
    return stem, {f"{stem}/{name}.{suffix}": join(items) for name, items in listed.items()}


def coco_truth(objects):
    images = [
        {"id": i, "file_name": f"{name}.jpg", "width": WIDTH, "height": HEIGHT}
        for i, name in enumerate(IMAGES)
    ]
    listed = [
        annotation(id=n, image_id=i, category_id=c, bbox=xywh(b), area=xywh(b)[2] * xywh(b)[3])
        for n, (i, c, b) in enumerate(objects, 1)
    ]
    categories = [{"id": i, "name": name} for i, name in enumerate(NAMES)]
    return coco(*listed, images=images, categories=categories)


def coco_results(found, ids=IMAGES):
    return [
        detection(image_id=ids[i], category_id=c, bbox=xywh(b), score=s) for i, c, b, s in found
    ]


def records(objects):
    """Flat records. An image without objects has one with nothing but its name."""
    keys = ("image", "class", "x1", "y1", "x2", "y2", "score")[: len(objects[0]) + 3]
    rows = [(IMAGES[i], NAMES[c], *box, *score) for i, c, box, *score in objects]
    blank = [(name, *[None] * (len(keys) - 1)) for name in IMAGES]
    return [dict(zip(keys, values, strict=True)) for values in rows + blank]


def table(objects, separator):
    listed = records(objects)
    rows = [listed[0], *(["" if v is None else v for v in one.values()] for one in listed)]
    return "\n".join(row(*values, separator=separator) for values in rows)


def write_voc(objects, stem):
    def document(items):
        return voc(*items, size=(WIDTH, HEIGHT))

    return folder_of(stem, "xml", objects, lambda c, box: voc_object(NAMES[c], box), document)


def write_devkit(found, stem):
    return stem, {
        f"{stem}/comp4_det_test_{name}.txt": "\n".join(
            row(IMAGES[i], score, *box) for i, c, box, score in found if c == label
        )
        for label, name in enumerate(NAMES)
    }


def write_yolo(objects, stem):
    return folder_of(stem, "txt", objects, lambda c, b, *s: row(c, *normalised(cxcywh(b)), *s))


def write_text(objects, stem):
    return folder_of(stem, "txt", objects, lambda c, box, *score: row(NAMES[c], *score, *box))


def write_cvat(objects, stem):
    def shape(label, box, *score):
        corners = 'xtl="{}" ytl="{}" xbr="{}" ybr="{}"'.format(*box)
        attribute = "".join(f'<attribute name="score">{one}</attribute>' for one in score)
        return f'<box label="{NAMES[label]}" {corners}>{attribute}</box>'

    shapes = by_image(objects, shape).items()
    images = "".join(f'<image name="x/{name}.jpg">{row(*boxes)}</image>' for name, boxes in shapes)
    return one_file(f"{stem}.xml", f"<annotations>{images}</annotations>")


def write_labelme(objects, stem):
    def shape(label, box, score=None):
        points = [box[:2], box[2:]]
        return {"label": NAMES[label], "points": points, "shape_type": "rectangle", "score": score}

    def document(shapes):
        return labelme(*shapes) | {"imageWidth": WIDTH, "imageHeight": HEIGHT}

    return folder_of(stem, "json", objects, shape, document)


def write_via(objects, stem):
    def region(label, box):
        shape = dict(zip(("x", "y", "width", "height"), xywh(box), strict=True), name="rect")
        return {"shape_attributes": shape, "region_attributes": {"name": NAMES[label]}}

    entries = {
        f"{name}.jpg10": {"filename": f"{name}.jpg", "size": 10, "regions": regions}
        for name, regions in by_image(objects, region).items()
    }
    return one_file(f"{stem}.json", entries)


def write_label_studio(objects, stem):
    def result(label, box):
        percent = [100 * value for value in normalised(xywh(box))]
        value = dict(zip(("x", "y", "width", "height"), percent, strict=True))
        sized = {"original_width": WIDTH, "original_height": HEIGHT}
        value |= {"rotation": 0, "rectanglelabels": [NAMES[label]]}
        return {"type": "rectanglelabels", "value": value, **sized}

    tasks = [
        {"id": n, "data": {"image": f"/data/{name}.jpg"}, "annotations": [{"result": results}]}
        for n, (name, results) in enumerate(by_image(objects, result).items(), 1)
    ]
    return one_file(f"{stem}.json", tasks)


def write_createml(objects, stem):
    def entry(label, box, *score):
        coordinates = dict(zip(("x", "y", "width", "height"), cxcywh(box), strict=True))
        confidence = {"confidence": score[0]} if score else {}
        return {"label": NAMES[label], "coordinates": coordinates, **confidence}

    listed = by_image(objects, entry).items()
    return one_file(f"{stem}.json", [{"image": f"{n}.jpg", "annotations": e} for n, e in listed])


def write_retinanet(objects, stem):
    rows = [row(f"{IMAGES[i]}.jpg", *box, NAMES[c], separator=",") for i, c, box in objects]
    return one_file(f"{stem}.csv", "\n".join([*rows, *(f"{name}.jpg,,,,," for name in IMAGES)]))


def write_keras(objects, stem):
    boxes = by_image(objects, lambda c, box: row(*box, c, separator=",")).items()
    return one_file(f"{stem}.txt", "\n".join(row(f"{name}.jpg", *words) for name, words in boxes))


def write_kaggle(found, stem):
    packed = by_image(found, lambda c, box, score: row(c, score, *box)).items()
    rows = [f"{name},{row(*strings)}" for name, strings in packed]
    return one_file(f"{stem}.csv", "\n".join(["image_id,PredictionString", *rows]))


def write_darknet(found, stem):
    def entry(label, box, score):
        keys = "center_x", "center_y", "width", "height"
        coordinates = dict(zip(keys, normalised(cxcywh(box)), strict=True))
        return {"class_id": label, "relative_coordinates": coordinates, "confidence": score}

    listed = by_image(found, entry).items()
    return one_file(f"{stem}.json", [{"filename": f"{n}.jpg", "objects": e} for n, e in listed])


EITHER = {
    "yolo": write_yolo,
    "text": write_text,
    "csv": lambda objects, stem: one_file(f"{stem}.csv", table(objects, ",")),
    "tsv": lambda objects, stem: one_file(f"{stem}.tsv", table(objects, "\t")),
    "records": lambda objects, stem: one_file(f"{stem}.json", records(objects)),
    "json-lines": lambda objects, stem: one_file(
        f"{stem}.jsonl", "\n".join(map(json.dumps, records(objects)))
    ),
    "cvat": write_cvat,
    "labelme": write_labelme,
    "createml": write_createml,
}
TRUTH_WRITERS = {
    "coco": lambda objects, stem: one_file(f"{stem}.json", coco_truth(objects)),
    "voc": write_voc,
    **EITHER,
    "via": write_via,
    "label-studio": write_label_studio,
    "retinanet": write_retinanet,
    "keras": write_keras,
}
DETECTION_WRITERS = {
    "coco": lambda found, stem: one_file(f"{stem}.json", coco_results(found)),
    "voc": write_devkit,
    **EITHER,
    "kaggle": write_kaggle,
    "darknet": write_darknet,
}
