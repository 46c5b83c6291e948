"""Two sources of boxes as one dataset."""
