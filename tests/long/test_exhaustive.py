"""The three levels and pycocotools agree on every small scene, within wider bounds than CI's."""

import pytest

from refmap.oracle.scenes.exhaustive import boxes, families, rankings, shapes
from tests.standards.small_scenes import AREAS_AND_MATCHES, HELD, assert_agree


def widest(protocol):
    """Yield the families of `refmap check --thorough`, and then larger ones."""
    yield from families(protocol, thorough=True)
    if protocol.shape == "mask":
        yield shapes.mask_pairs(height=4, width=2)
    if protocol.shape == "box":
        flag = "crowd" if protocol.crowd != "unread" else "difficult"
        for counts in (3, 2), (2, 3):  # of objects and of detections
            yield boxes.matchings(2, *counts, [flag], pixel_inclusive=protocol.pixel_inclusive)
        yield rankings.hit_lists(longest=9)
        if protocol.size_ranges:
            yield boxes.matchings(2, 2, 2, **AREAS_AND_MATCHES)


@pytest.mark.parametrize(
    ("family", "protocol"),
    [
        pytest.param(family, protocol, id=f"{name}: {len(family.scenes)}: {family.bounds}")
        for name, protocol in HELD.items()
        for family in widest(protocol)
    ],
)
def test_all_levels_agree_on_every_scene_within_the_widest_bounds(family, protocol):
    assert_agree(family, protocol)


@pytest.mark.parametrize(("standard", "protocol"), [("voc", "voc2012"), ("coco", "coco")])
def test_check_finds_nothing_in_a_standard_and_states_the_bounds(cli, standard, protocol):
    function = f"refmap.standards.{standard}:evaluate"
    done = cli("check", "--function", function, "--protocol", protocol)
    assert done.exit_code == 0, done.stdout
    assert "small scenes: every pair of boxes on a 3 x 3 grid" in done.stdout
