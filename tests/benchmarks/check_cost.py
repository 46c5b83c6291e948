"""What identification alone costs, as a share of a default check of pycocotools.

python -m tests.benchmarks.check_cost

Both are processor times in this process, pycocotools' own included.
"""

import sys
import time

from refmap.analysis.variants.variant import Variant
from refmap.oracle.adapters.drop_in import DropIn
from refmap.oracle.causes import comparable
from refmap.oracle.check import TOLERANCE, check
from refmap.oracle.comparison import MetricComparison
from refmap.oracle.harness.evaluators import open_evaluator
from refmap.oracle.probes.assemble import assemble
from refmap.oracle.probes.nearest import nearest
from refmap.oracle.scenes.generate import generate
from refmap.protocols import COCO

MOST = 0.2


def identify():
    with open_evaluator(DropIn("pycocotools"), timeout=600) as evaluator:
        comparison = MetricComparison(evaluator, COCO, TOLERANCE)
        comparison.ask(next(generate(COCO)))  # shows which metrics it gives
        return nearest(assemble(comparison, Variant("coco", COCO)), comparable(COCO))


def timed(function):
    start = time.process_time()
    return function(), time.process_time() - start


def main():
    name, alone = timed(identify)
    report, whole = timed(lambda: check(DropIn("pycocotools"), timeout=600))
    print("| pycocotools | answer | processor seconds | share |\n|---|---|--:|--:|")
    print(f"| identification alone | `{name}` | {alone:.1f} | {alone / whole:.2f} |")
    print(f"| a default check | {report.verdict} | {whole:.1f} | 1 |")
    sys.exit(0 if (name, report.verdict) == ("coco", "agrees") and alone <= MOST * whole else 1)


if __name__ == "__main__":
    main()
