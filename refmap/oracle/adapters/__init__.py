"""Released evaluators as functions. Each module imports its package, so import one only to use it.

An adapter converts the input and calls the package as its own documentation does. It fixes nothing.
"""

from importlib.util import find_spec
from typing import NamedTuple

from refmap.exceptions import InputError


class Adapter(NamedTuple):
    """Where an adapter is, what it needs, and the protocol that its package is meant to follow."""

    function: str
    packages: tuple[str, ...]  # as pip names them; the evaluator's own is first
    protocol: str


ADAPTERS = {
    "pycocotools": Adapter("pycocotools:evaluate", ("pycocotools",), "coco"),
    "faster-coco-eval": Adapter("faster_coco_eval:evaluate", ("faster-coco-eval",), "coco"),
    "hotcoco": Adapter("hotcoco:evaluate", ("hotcoco",), "coco"),
    "supervision": Adapter("supervision:evaluate", ("supervision",), "coco"),
    "globox": Adapter("globox:evaluate", ("globox",), "coco"),
    "mmeval": Adapter("mmeval:coco_detection", ("mmeval", "pycocotools"), "coco"),
    "mmeval-voc": Adapter("mmeval:voc_mean_ap", ("mmeval",), "mmdet"),
    "torchmetrics": Adapter(
        "torchmetrics:evaluate", ("torchmetrics", "torchvision", "pycocotools"), "torchmetrics"
    ),
}


def adapter_function(name: str) -> str:
    """The ``MODULE:NAME`` of an adapter whose packages are installed."""
    if name not in ADAPTERS:
        raise InputError(
            f"{name!r} is neither MODULE:NAME nor an adapter; write the likes of my_eval:evaluate,"
            f" or use {', '.join(ADAPTERS)}"
        )
    adapter = ADAPTERS[name]
    if missing := " ".join(p for p in adapter.packages if not find_spec(p.replace("-", "_"))):
        raise InputError(
            f"the adapter {name} needs a package that is not installed; run `pip install {missing}`"
        )
    return f"{__name__}.{adapter.function}"
