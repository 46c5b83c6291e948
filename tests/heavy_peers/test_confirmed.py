"""Each "confirmed_by" that names a large tool is true."""

import pytest

from tests.oracle.conformance.confirming_tools import LIGHT_TOOLS, TOOLS, unconfirmed

# The ids let `-k torch` choose the tools that need torch.
CASES = [
    pytest.param(tool, id=f"{tool}-torch" if tool.startswith("ultralytics") else tool)
    for tool in TOOLS
    if tool not in LIGHT_TOOLS
]


@pytest.mark.parametrize("tool", CASES)
def test_a_tool_gives_every_vector_that_names_it(tool):
    assert unconfirmed(tool) == []
