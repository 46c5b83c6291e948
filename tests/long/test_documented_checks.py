"""The programs that a release's pages on the oracle showed still run."""

import pytest

from tests.compatibility.test_documented import ON_THE_ORACLE, run_page


@pytest.mark.parametrize("page", ON_THE_ORACLE)
def test_a_released_page_on_the_oracle_still_runs(page, tmp_path):
    run_page(page, tmp_path)
