"""faster-coco-eval, a drop-in for pycocotools in C++."""

from refmap.oracle.adapters.drop_in import DropIn

evaluate = DropIn("faster_coco_eval:COCOeval_faster")
