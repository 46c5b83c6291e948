"""Boxes in another layout or image frame than the ground truth's, and the search for their repair.

A layout says what a box's four numbers mean, such as xyxy or xywh. An image frame is the resize and
padding, such as a letterbox, in whose pixels the numbers are given.
"""
