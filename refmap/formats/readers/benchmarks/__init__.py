"""The files of benchmarks that do not use COCO JSON."""
