"""hotcoco, a drop-in for pycocotools in Rust."""

from refmap.oracle.adapters.drop_in import DropIn

evaluate = DropIn("hotcoco")
