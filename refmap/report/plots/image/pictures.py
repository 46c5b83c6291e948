"""The image files under the boxes."""

import os

import numpy as np
from PIL import Image, ImageOps

from refmap.exceptions import InputError
from refmap.kernel.dataset import Dataset


def upright(path: str | os.PathLike[str], longest: int) -> tuple[Image.Image, tuple[int, int]]:
    """Read an image as a viewer shows it, shrunk to ``longest`` pixels, and give its full size."""
    try:
        with Image.open(path) as stored:
            turned = stored.getexif().get(0x0112) in (5, 6, 7, 8)  # by a quarter
            size = stored.size[::-1] if turned else stored.size
            stored.draft("RGB", (longest, longest))
            pixels = ImageOps.exif_transpose(stored)
            if pixels.mode.startswith(("I", "F")):  # 16 bits or more, which would clip to white
                values = np.nan_to_num(np.asarray(pixels, dtype=np.float32))
                pixels = Image.fromarray((values - values.min()) * (255 / (np.ptp(values) or 1)))
            pixels = pixels.convert("RGB")
    except Exception as error:  # Pillow's decoders raise many kinds on a damaged file.
        raise InputError(
            f"{path}: cannot be read as a picture ({error}); name an image file, such as a JPEG"
        ) from None
    pixels.thumbnail((longest, longest))
    return pixels, size


def extent_of(
    dataset: Dataset, image: int, size: tuple[int, int] | None
) -> tuple[float, float] | None:
    """Give an image's width and height in the boxes' units, or ``None`` if they are unknown.

    The size that the ground truth states comes before ``size``, which is that of the image's file.
    """
    if not dataset.in_pixels:
        return 1, 1
    if dataset.image_sizes is not None and np.all(dataset.image_sizes[image] > 0):
        width, height = dataset.image_sizes[image].tolist()
        return width, height
    return size
