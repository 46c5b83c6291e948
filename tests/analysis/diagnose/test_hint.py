"""When the `evaluate` command spends time on a search for garbled input."""

import pytest

from refmap.analysis.diagnose import hint
from tests.analysis.diagnose.trials import notices
from tests.scenes import scene


@pytest.mark.parametrize(("shift", "searches"), [(0, 0), (1000, 1)])
def test_a_low_ap_that_max_detections_explain_sets_off_no_search(monkeypatch, shift, searches):
    # The best 100 of 500 detections count, so AP is about 0.2 even if they are all right.
    objects = [[20 * n, 0, 20 * n + 10, 10] for n in range(500)]
    found = [[x, shift, u, shift + 10, 0, 1 - x / 1e5] for x, _, u, _ in objects]
    searched = []
    monkeypatch.setattr(hint, "_quick_search", lambda *given: searched.append(given) or ())
    notices(scene((objects, found)))
    assert len(searched) == searches
