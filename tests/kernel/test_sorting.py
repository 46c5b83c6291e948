"""The packed sort, against NumPy's own stable sorts."""

import numpy as np
import pytest

from refmap.kernel.sorting import falling_ranks, run_starts, stable_order


@pytest.mark.parametrize("rows", [0, 1, 255, 256, 1000])
@pytest.mark.parametrize("bits", [(1,), (3, 5), (54,), (55,), (56,), (63,), (30, 30, 30), (62, 2)])
def test_keys_of_any_width_sort_as_lexsort_does(rows, bits):
    chance = np.random.default_rng(0)
    keys = [chance.choice([0, 1, 2 ** (width - 1), 2**width - 1], rows) for width in bits]
    assert stable_order(*keys).tolist() == np.lexsort(keys[::-1]).tolist()


def test_equal_values_share_a_rank_and_both_zeros_are_equal():
    assert falling_ranks(np.array([0.0, 2.5, -0.0, -1, 2.5])).tolist() == [1, 0, 1, 2, 0]


def test_each_row_knows_where_its_run_starts():
    assert run_starts(np.array([4, 4, 1, 4, 4, 4])).tolist() == [0, 0, 2, 3, 3, 3]
