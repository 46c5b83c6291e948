"""Released evaluators as functions. Each module imports its package, so import one only to use it.

An adapter converts the input and calls the package as its own documentation does. It fixes nothing.
"""

from importlib.util import find_spec
from typing import Any, NamedTuple

from refmap.conventions import PERSON_SIGMAS, Protocol
from refmap.exceptions import InputError
from refmap.spelling import option

IOU_TYPES = {"box": "bbox", "mask": "segm", "keypoints": "keypoints"}


class Adapter(NamedTuple):
    """Where an adapter is, what it needs, and the protocol that its package is meant to follow."""

    function: str
    packages: tuple[str, ...]  # as pip names them; the evaluator's own is first
    protocol: str
    shapes: tuple[str, ...] = ("box",)


ADAPTERS = {
    "pycocotools": Adapter("pycocotools:evaluate", ("pycocotools",), "coco", (*IOU_TYPES,)),
    "faster-coco-eval": Adapter(
        "faster_coco_eval:evaluate", ("faster-coco-eval",), "coco", (*IOU_TYPES,)
    ),
    "hotcoco": Adapter("hotcoco:evaluate", ("hotcoco",), "coco", (*IOU_TYPES,)),
    "lvis": Adapter("lvis:evaluate", ("lvis",), "lvis", ("box", "mask")),
    "supervision": Adapter("supervision:evaluate", ("supervision",), "coco"),
    "globox": Adapter("globox:evaluate", ("globox",), "coco"),
    "mmeval": Adapter("mmeval:coco_detection", ("mmeval", "pycocotools"), "coco"),
    "mmeval-voc": Adapter("mmeval:voc_mean_ap", ("mmeval",), "mmdet"),
    "torchmetrics": Adapter(
        "torchmetrics:evaluate", ("torchmetrics", "torchvision", "pycocotools"), "torchmetrics"
    ),
}


def task_params(protocol: Protocol) -> dict[str, Any]:
    """Return the ``COCOeval.params`` that tell an evaluator which shape to score. Boxes need none.

    An adapter is told nothing else of the protocol, so that it runs with its own defaults.

    >>> task_params(Protocol(shape="mask"))
    {'iouType': 'segm'}
    """
    if protocol.shape not in IOU_TYPES:
        raise InputError(
            f"pycocotools' interface has no {protocol.shape} task; use {option('function')}"
        )
    params: dict[str, Any] = (
        {} if protocol.shape == "box" else {"iouType": IOU_TYPES[protocol.shape]}
    )
    if protocol.shape == "keypoints" and protocol.sigmas != PERSON_SIGMAS:
        params["kpt_oks_sigmas"] = protocol.sigmas
    return params


def adapter_function(name: str, protocol: Protocol) -> str:
    """Look up an adapter by name, and return its function as ``MODULE:NAME``.

    An adapter that cannot pass the protocol's shape, or whose packages are missing, is refused.

    >>> adapter_function("pycocotools", Protocol())
    'refmap.oracle.adapters.pycocotools:evaluate'
    """
    if name not in ADAPTERS:
        raise InputError(
            f"{name!r} is neither MODULE:NAME nor an adapter; write the likes of my_eval:evaluate,"
            f" or use {', '.join(ADAPTERS)}"
        )
    adapter = ADAPTERS[name]
    if protocol.shape not in adapter.shapes:
        raise InputError(
            f"the adapter {name} does not pass the shape {protocol.shape}; check it under"
            f" {adapter.protocol}, or write a function that does"
        )
    if missing := " ".join(p for p in adapter.packages if not find_spec(p.replace("-", "_"))):
        raise InputError(
            f"the adapter {name} needs a package that is not installed; run `pip install {missing}`"
        )
    return f"{__name__}.{adapter.function}"
