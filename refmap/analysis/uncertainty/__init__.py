"""How far ties, rounding and the choice of images move a number."""
