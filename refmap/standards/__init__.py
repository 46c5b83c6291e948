"""What PASCAL VOC and COCO compute, each in one file that needs only the standard library.

``voc.py`` and ``coco.py`` share no code, so either can be read, or copied, without the other.
"""

from refmap.standards import coco, voc

__all__ = ["coco", "voc"]
