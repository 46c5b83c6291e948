"""Random mixtures of conventions and mistakes are identified, and none gets a wrong name."""

import pytest

from tests.oracle.mixtures import judge

# A probe cancels misread boxes by moving them below 0, where this mixture then clips them.
UNIDENTIFIED = {199: "xyxy is read as xywh and then clipped, which stays unexplained"}


@pytest.mark.parametrize("seed", range(200))
def test_a_mixture_is_identified_and_its_protocol_gives_its_numbers_on_unseen_data(seed, tmp_path):
    report, wrong_names, is_reproduced = judge(seed, tmp_path, scenes=1)
    unexplained = [f.cause for f in report.findings if f.kind in ("unexplained", "crash")]
    assert wrong_names == [], report.summary
    if seed in UNIDENTIFIED and unexplained:
        pytest.xfail(UNIDENTIFIED[seed])
    assert (unexplained, is_reproduced) == ([], True), report.summary
