"""Masks, poses and polygons from files and arrays: checked, and decoded only on first use."""
