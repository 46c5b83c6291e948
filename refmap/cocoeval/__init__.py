"""A stand-in for ``pycocotools.cocoeval``: change the import, and get the same numbers faster."""

from refmap.cocoeval.evaluator import COCOeval
from refmap.cocoeval.params import Params

__all__ = ["COCOeval", "Params"]
