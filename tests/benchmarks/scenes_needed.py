"""How many scenes it takes to catch each planted fault: aimed ones, and uniform random ones.

python -m tests.benchmarks.scenes_needed [--seeds 3] [--limit 200]
"""

import argparse
import itertools
import math
import statistics
from functools import cache
from typing import NamedTuple

from refmap.lookup import get_protocol
from refmap.oracle.check import TOLERANCE
from refmap.oracle.scenes.generate import GENERATORS, ODD_GENERATORS, generate
from tests.oracle.planted import BASES, ID_MISTAKES, can_show, every_fault, planted


class Needed(NamedTuple):
    """Medians over the seeds. Infinity means that the fault was not caught within the limit."""

    protocol: str
    fault: str
    aimed: float
    uniform: float


def scenes_needed(seeds=3, limit=200):
    """One row for each fault. The vectors are left out, so only generated scenes count."""

    @cache
    def drawn(protocol, generators, seed):
        return list(
            itertools.islice(generate(get_protocol(protocol), seed=seed, names=generators), limit)
        )

    @cache
    def right(protocol, scene):
        return planted(protocol)(scene.truth, scene.detections)

    def needed(protocol, evaluator, generators, seed):
        for count, scene in enumerate(drawn(protocol, generators, seed), 1):
            if differ(right(protocol, scene), evaluator(scene.truth, scene.detections)):
                return count
        return math.inf

    def row(protocol, fault):
        evaluator, aimed = (
            planted(protocol, fault),
            ODD_GENERATORS if fault in ID_MISTAKES else GENERATORS,
        )
        medians = [
            statistics.median(
                needed(protocol, evaluator, generators, seed) for seed in range(seeds)
            )
            for generators in (tuple(aimed), ("uniform",))
        ]
        return Needed(protocol, fault, *medians)

    return [row(p, fault) for p in BASES for fault in every_fault(p) if can_show(p, fault)]


def differ(expected, actual):
    pairs = [(expected[name], actual[name]) for name in expected if name in actual]
    return any(a is not b if None in (a, b) else abs(a - b) > TOLERANCE for a, b in pairs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--limit", type=int, default=200)
    options = parser.parse_args()
    rows = scenes_needed(options.seeds, options.limit)
    print("| protocol | fault | aimed | uniform |\n|---|---|--:|--:|")
    for protocol, fault, *counts in rows:
        cells = [f"{count:g}" if count < math.inf else f"over {options.limit}" for count in counts]
        print(f"| `{protocol}` | `{fault}` | {' | '.join(cells)} |")
    for column in ("aimed", "uniform"):
        caught = [count for row in rows if (count := getattr(row, column)) < math.inf]
        print(
            f"\n{column}: {len(caught)} of {len(rows)} caught, by scene {max(caught, default=0):g}"
        )


if __name__ == "__main__":
    main()
