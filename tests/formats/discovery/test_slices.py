"""How a user's names for images, and their folders, make slices."""

from dataclasses import replace

import pytest

from refmap.formats.discovery.slices import slice_images
from refmap.formats.load import load
from tests.formats.samples import annotation, coco, detection
from tests.scenes import scene


def with_files(*paths):
    return replace(scene(*[([], [])] * len(paths)), image_files=paths)


@pytest.mark.parametrize("name", ["2.0", "night/a.jpg", "D:\\set\\night\\a.png"])
def test_an_image_is_tagged_by_its_id_as_a_float_or_by_the_end_of_its_path(name):
    slices, _ = slice_images({name: "dark"}, with_files("day/a.jpg", "night/a.jpg"))
    assert slices == {"(none)": ["1"], "dark": ["2"]}


def test_one_folder_beside_loose_files_keeps_its_name():
    slices, _ = slice_images("folder", with_files("a.jpg", "night/b.jpg"))
    assert slices == {"(none)": ["1"], "night": ["2"]}


def test_a_coco_dict_in_memory_is_sliced_by_folder():
    images = [{"id": 1, "file_name": "day/a.jpg"}, {"id": 2, "file_name": "night/b.jpg"}]
    dataset = load(coco(annotation(), images=images), [detection()])
    assert slice_images("folder", dataset)[0] == {"day": ["1"], "night": ["2"]}
