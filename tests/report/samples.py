"""COCO files for the tests of the plots and the page, and ways to read what those draw."""

import base64
import html
import json
import re
from xml.etree import ElementTree

from PIL import Image

ODD_NAMES = (
    '<b id="injected">bold</b> & "co"',
    "</table><script>document.title='injected'</script>",
    r"$5 to $\frac{6",
    "_hidden",
    "交通信号灯",
    "{{ 7 * 7 }}",
    "a_long_name_without_any_space_" * 5,
)


def write_coco(folder, names, *, images=2, truths=True, detections=True):
    """Files in which each class has, in each image, one found object, one missed and one stray box.

    Every hit outscores every stray box, so precision is 1 up to recall 1/2. With the hit's IoU of
    0.92, COCO's AP50 is 51/101 and its AP 0.9 of that; all-point AP50 is 1/2, and 11-point 6/11.
    """
    annotations, found = [], []
    for image in range(1, images + 1):
        for label in range(1, len(names) + 1):
            where = {"image_id": image, "category_id": label}
            for x in (0, 200):
                box = {"bbox": [x, 0, 50, 50], "area": 2500, "iscrowd": 0}
                annotations.append({"id": len(annotations) + 1, **where, **box})
            found.append({**where, "bbox": [0, 0, 50, 46], "score": 0.9 - image / 1000})
            found.append({**where, "bbox": [400, 0, 50, 50], "score": 0.4 - image / 1000})
    truth = {
        "images": [{"id": i + 1, "width": 500, "height": 100} for i in range(images)],
        "categories": [{"id": k + 1, "name": name} for k, name in enumerate(names)],
        "annotations": annotations if truths else [],
    }
    paths = folder / "truth.json", folder / "detections.json"
    for path, content in zip(paths, [truth, found if detections else []], strict=True):
        path.write_text(json.dumps(content))
    return paths


def write_flawed(folder):
    """Five classes with four objects each, in four images. Only the last is found without fault.

    `lost` is found once. `confused` is twice detected as `loose`, with the lowest scores. `loose`
    has IoU 0.56 throughout. `haunted` has one stray box that outscores its four hits. So all-point
    AP50 is 1/4, 1/2, 1, 4/5 and 1.
    """
    names, annotations, found = ["haunted", "good", "lost", "loose", "confused"], [], []
    for image in range(1, 5):
        for label, name in enumerate(names, start=1):
            record = {"image_id": image, "category_id": label, "bbox": [60 * label, 0, 50, 50]}
            annotations.append({**record, "id": len(annotations) + 1})
            record = {**record, "score": 0.81234 - image / 10}
            if name == "loose":
                record["bbox"] = [60 * label, 0, 50, 28]
            if name == "confused" and image > 2:
                record |= {"category_id": 4, "score": 0.1}
            if name != "lost" or image == 1:
                found.append(record)
    found.append({"image_id": 3, "category_id": 1, "bbox": [0, 60, 30, 30], "score": 0.9})
    truth = {
        "images": [
            {"id": i, "file_name": f"{i}.png", "width": 400, "height": 100} for i in range(1, 5)
        ],
        "categories": [{"id": k, "name": name} for k, name in enumerate(names, start=1)],
        "annotations": annotations,
    }
    paths = folder / "truth.json", folder / "detections.json"
    for path, content in zip(paths, [truth, found], strict=True):
        path.write_text(json.dumps(content))
    return paths


def write_pictures(folder):
    """A green picture for each image of `write_flawed`."""
    folder.mkdir()
    for image in range(1, 5):
        Image.new("RGB", (400, 100), (0, 255, 0)).save(folder / f"{image}.png")
    return folder


def write_second_model(folder):
    """Another model for `write_flawed`. It finds every `lost`, but no `good` in images 1 and 2.

    So it wins one object in each of images 2, 3 and 4, and loses one in each of images 1 and 2.
    """
    found = json.loads((folder / "detections.json").read_text())
    found = [one for one in found if one["category_id"] != 2 or one["image_id"] > 2]
    for image in 2, 3, 4:
        found.append({"image_id": image, "category_id": 3, "bbox": [180, 0, 50, 50], "score": 0.75})
    (folder / "second.json").write_text(json.dumps(found))
    return folder / "second.json"


def text(markup):
    """The words of some HTML, with one space between them."""
    markup = re.sub(r"</?(a|b|bdi|i|code|strong)\b[^>]*>", "", markup)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def markup_of(page, name):
    """The HTML of one section of a page."""
    return re.search(f'<section id="{name}">(.*?)</section>', page, re.DOTALL)[1]


def section(page, name):
    """The words of one section of a page."""
    return text(markup_of(page, name))


def commands(markup):
    """The command lines that some HTML suggests."""
    return [html.unescape(one) for one in re.findall('<code class="run">(.*?)</code>', markup)]


def svg_of(url):
    """The SVG in a data URL."""
    return base64.b64decode(url.removeprefix("data:image/svg+xml;base64,"))


def svg_texts(svg):
    """The text elements of an SVG."""
    elements = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    return ["".join(element.itertext()) for element in elements]


def legend(ax):
    """The lines of a plot's legend."""
    return [text.get_text() for text in ax.get_legend().get_texts()]
