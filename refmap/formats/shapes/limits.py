"""How large a shape may be. Each limit lies well above what real evaluations need."""

from refmap.formats.limits import COORDINATE as COORDINATE

MASK_PIXELS = 2**31 - 1  # a position is held in 32 bits
MASK_RUNS = 5_000_000  # in one mask
ALL_RUNS = 2_000_000_000  # in one file; each takes 8 bytes, and LVIS's results have 600 million
OUTLINE = 1e6  # a coordinate of a mask's polygon
KEYPOINTS = 4_096  # in one pose
