"""The masks of a result list as detectors save them, held without a Python object for each."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import msgspec


class CompressedMask(msgspec.Struct, gc=False):
    """A mask as pycocotools encodes it."""

    size: tuple[float, float]
    counts: str


class CompressedMasks:
    """A list of masks that are not yet checked or decoded. Each reads as COCO's ``segmentation``.

    >>> masks = CompressedMasks()
    >>> masks.extend([CompressedMask((2, 3), "6"), CompressedMask((2, 2), "13")])
    >>> len(masks), masks[1]
    (2, {'size': [2.0, 2.0], 'counts': b'13'})
    """

    def __init__(self) -> None:
        self.sizes = array("d")  # the height and width of each
        self.characters = bytearray()  # the `counts` of all, end to end
        self.first = array("q", [0])  # where each begins in `characters`, and where the last ends

    def __len__(self) -> int:
        return len(self.first) - 1

    def __getitem__(self, row: int) -> dict[str, Any]:
        counts = bytes(self.characters[self.first[row] : self.first[row + 1]])
        return {"size": self.sizes[2 * row : 2 * row + 2].tolist(), "counts": counts}

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (self[row] for row in range(len(self)))

    def extend(self, masks: "Sequence[CompressedMask] | CompressedMasks") -> None:
        """Append the masks of some records, or those of another such list."""
        before = len(self.characters)
        if isinstance(masks, CompressedMasks):
            self.sizes += masks.sizes
            self.characters += masks.characters
            self.first.extend([before + end for end in masks.first[1:]])
        else:
            texts = [mask.counts.encode() for mask in masks]
            self.sizes.fromlist([side for mask in masks for side in mask.size])
            self.characters += b"".join(texts)
            self.first.fromlist(list(accumulate(map(len, texts), initial=before))[1:])
