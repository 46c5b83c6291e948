"""Boxes in another reading or frame than the truth's: what they may be, and which fits."""
