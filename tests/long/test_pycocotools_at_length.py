"""100,000 aimed scenes against pycocotools, in chunks that pytest-xdist can share out."""

import pytest

from tests.peers.live_pycocotools import disagreements

SCENES, CHUNK = 100_000, 500


@pytest.mark.parametrize("start", range(0, SCENES, CHUNK))
def test_the_kernel_equals_pycocotools_at_length(start):
    assert disagreements(range(start, start + CHUNK)) == {}
