"""pycocotools, the evaluator that defines the COCO metrics."""

from refmap.oracle.adapters.drop_in import DropIn

evaluate = DropIn("pycocotools")
