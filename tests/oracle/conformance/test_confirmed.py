"""Each "confirmed_by" is true. The large tools are run in tests/heavy_peers."""

import pytest

from refmap.oracle.conformance.vectors import load_vectors
from tests.oracle.conformance.confirming_tools import LIGHT_TOOLS, TOOLS, unconfirmed


@pytest.mark.parametrize("tool", LIGHT_TOOLS)
def test_a_tool_gives_every_vector_that_names_it(tool):
    assert unconfirmed(tool) == []


def test_no_vector_names_a_tool_that_no_test_runs():
    named = {tool for v in load_vectors() for tool in v.document["source"]["confirmed_by"]}
    assert named == set(TOOLS)
