"""Why an AP is low: the ways in which a pipeline garbles good detections, and their repairs."""
