"""Any value in a shape's place gives numbers or one clear error, and the same in both engines."""

import pytest

from tests.formats.shapes.fuzz import outcomes


@pytest.mark.filterwarnings("error")
@pytest.mark.slow
def test_a_damaged_shape_gives_the_references_result_or_one_error(tmp_path):
    counts = outcomes(range(300), tmp_path)
    assert min(counts["scored"], counts["refused"]) > 30
