"""Where the search leads, what it leaves out, and the source pages' links back."""

import re
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging

# Sphinx's search drops signs and digits, and ranks every page with a word in a heading alike.
# An index entry is matched as typed, and comes first.
KEYWORDS = {
    "learn#what-is-map": "mAP, AP, mean average precision, mAP50, mAP50-95",
    "learn#iou-with-and-without-the-1": "+1, plus one, IoU, intersection over union",
    "learn#rank-and-draw-the-curve": "precision, recall, PR curve, precision-recall curve",
    "learn#all-point-11-point-and-101-point-ap": "average precision, 11-point, 101-point",
    "voc-and-coco#": "VOC, COCO, VOC vs COCO",
    "voc-and-coco#iscrowd-and-difficult": "iscrowd, crowd, difficult",
    "max-dets#a-value-of-1-means-undefined": "-1, -1.000",
    "max-dets#maxdets-limits-the-detections-that-count": "maxDets, max_det, average recall",
    "ultralytics#": "Ultralytics, YOLO, pycocotools",
    "diagnose#": "AP 0, AP is 0, mAP 0, mAP is 0, zero",
    "confidence-threshold#": "confidence threshold, score threshold, conf, F1",
    "plugging-in#the-wire-format": "wire format",
    "firmness#the-confidence-interval": "confidence interval, error bars, bootstrap",
    "small-objects#": "small objects, small object, tiny objects, APs",
    "not-in-ap#nms": "NMS, non-maximum suppression",
    "not-in-ap#giou-diou-and-ciou": "GIoU, DIoU, CIoU",
    "not-in-ap#true-negatives-and-accuracy": "true negative, true negatives, accuracy",
    "not-in-ap#false-positive-rate-and-roc-curves": "false positive rate, FPR, ROC, FPPI",
    "other-languages#": "C++, Rust, Go, Java, MATLAB, Julia",
    "glossary#": "ground truth, glossary",
    "cocoeval#": "COCOeval, drop-in, torchvision, DETR, Detectron2, MMDetection",
    "diff#": "compare two models, significance, regression, slice",
    "results#": "LaTeX, Markdown, CSV, pandas, DataFrame, notebook",
    "index#": "install",
}
BACK_LINK = re.compile(r'(?<=class="viewcode-back" href=")([^"#]*?(\w+)\.html)#([\w.]+)')


def link_back(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """viewcode gives a module one public name, but its objects are documented under several."""

    def corrected(link: re.Match[str]) -> str:
        address, docname, guess = link.groups()
        objects = app.env.domains.python_domain.objects
        parts = guess.split(".")
        for start in range(len(parts)):
            for name, entry in objects.items():
                if entry.docname == docname and f".{name}".endswith("." + ".".join(parts[start:])):
                    return f"{address}#{entry.node_id}"
        return link[0]

    if page.startswith("_modules/"):
        context["body"] = BACK_LINK.sub(corrected, context["body"])


def add_keywords(app: Sphinx, tree: nodes.document) -> None:
    for place, words in KEYWORDS.items():
        page, _, anchor = place.partition("#")
        if page == app.env.docname:
            if anchor and anchor not in tree.ids:
                logging.getLogger(__name__).warning(f"the search leads to {place}, which is gone")
            entries = [("single", word, anchor, "main", None) for word in words.split(", ")]
            tree.append(addnodes.index(entries=entries))


def hide_from_search(app: Sphinx, env: BuildEnvironment) -> None:
    """``no-search`` hides a page's text but not its functions. The search skips aliases."""
    python = env.domains.python_domain
    for name, entry in python.objects.items():
        if "no-search" in env.metadata[entry.docname]:
            python.objects[name] = entry._replace(aliased=True)
            python.modules.pop(name, None)


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("html-page-context", link_back)
    app.connect("doctree-read", add_keywords)
    app.connect("env-updated", hide_from_search)
    return {"parallel_read_safe": True}
