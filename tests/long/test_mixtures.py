"""Random mixtures of conventions and mistakes are identified, and none gets a wrong name."""

import pytest

from tests.oracle.mixtures import judge


@pytest.mark.parametrize("seed", range(200))
def test_a_mixture_is_identified_and_its_protocol_gives_its_numbers_on_unseen_data(seed, tmp_path):
    report, wrong_names, is_reproduced = judge(seed, tmp_path, scenes=1)
    unexplained = [f.cause for f in report.findings if f.kind in ("unexplained", "crash")]
    assert (wrong_names, unexplained, is_reproduced) == ([], [], True), report.summary
