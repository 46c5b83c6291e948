"""The numbers of many variants on one dataset, each from the kernel's own ``evaluate``."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from refmap.analysis.variants.mistake_effects import Setup
from refmap.analysis.variants.mistakes import Mistake
from refmap.analysis.variants.values import (
    ByClass,
    ClassValues,
    PointMetric,
    at_point,
    of_metric,
    over_tie_orders,
)
from refmap.analysis.variants.variant import commit
from refmap.analysis.workers import parallel_map
from refmap.conventions import Protocol, conventions_of
from refmap.kernel.arithmetic import Number
from refmap.kernel.dataset import Dataset, Indices
from refmap.kernel.evaluate import Progress, Result, Stages
from refmap.kernel.pairs import Intersect, Pairs, find_pairs
from refmap.kernel.ranking import Ranking, rank
from refmap.steps import evaluate

# Ranking and pairing come before matching, so of the later conventions they read only these two.
BEFORE_MATCHING = (*conventions_of("overlap", "selection", "ranking"), "crowd", "detection_size")
STAGE_RESULTS_KEPT = 8  # each holds arrays as long as the detections
LARGE = 20_000  # boxes; on fewer, an evaluation is mostly Python, at which threads only take turns


class Question(NamedTuple):
    """One number of a protocol with some mistakes: a metric's name, or a count or ratio."""

    protocol: Protocol
    mistakes: tuple[Mistake, ...]
    metric: str | PointMetric


class Evaluator:
    """Answers questions about one dataset.

    It remembers every answer. Variants that agree on all conventions before matching also share
    their ranking and their overlaps, which are most of the work on a large dataset.
    """

    def __init__(
        self,
        dataset: Dataset,
        jobs: int | None = None,
        progress: Progress = lambda done, steps: None,
    ) -> None:
        self.dataset, self._jobs, self._progress = dataset, jobs, progress
        self.is_large = len(dataset.truths) + len(dataset.detections) > LARGE
        self._answers: dict[Question, ClassValues] = {}
        self._slot: Callable[[Hashable], list[Any]] = lru_cache(STAGE_RESULTS_KEPT)(lambda key: [])

    def on(self, dataset: Dataset) -> "Evaluator":
        """Return an evaluator of another dataset, with the same threads and progress bar."""
        return Evaluator(dataset, self._jobs, self._progress)

    def measure(self, questions: Sequence[Question]) -> list[ClassValues]:
        """Compute each requested number, for each class and overall, with a cache.

        All the new metrics of one protocol and set of mistakes come from one evaluation.
        """
        by_variant: dict[Hashable, list[Question]] = defaultdict(list)
        for question in questions:
            if question not in self._answers:
                by_variant[question.protocol, question.mistakes].append(question)
        jobs = 1 if self._jobs is None and not self.is_large else self._jobs
        parallel_map(self._answer, list(by_variant.values()), jobs=jobs, progress=self._progress)
        return [self._answers[question] for question in questions]

    def over_tie_orders(self, question: Question) -> tuple[ByClass, ByClass] | None:
        """Return a metric's lowest and highest value over the orders of equal scores.

        A tool with an unstable sort can print anything between. It is ``None`` if the order cannot
        matter.
        """
        name = str(question.metric)
        return over_tie_orders(self._result(question.protocol, question.mistakes, [name]), name)

    def _result(self, protocol: Protocol, mistakes: Sequence[Mistake], only: list[str]) -> Result:
        """Evaluate the metrics named in ``only`` under a protocol with some mistakes."""
        shared = Stages(rank=self._rank, pair=self._pair)
        dataset, protocol, stages = commit(mistakes, Setup(self.dataset, protocol, shared))
        return evaluate(dataset, protocol, only=only, stages=stages)

    def _answer(self, questions: list[Question]) -> None:
        """Evaluate one protocol with its mistakes, and cache each number that was asked of it."""
        protocol, mistakes, _ = questions[0]
        at_lowest_threshold = "AP50" if protocol.thresholds[0] == 0.5 else "AP"
        names = [q.metric if isinstance(q.metric, str) else at_lowest_threshold for q in questions]
        result = self._result(protocol, mistakes, list(dict.fromkeys(names)))
        points = at_point(result, [q.metric for q in questions if not isinstance(q.metric, str)])
        for question in questions:
            metric = question.metric
            is_named = isinstance(metric, str)
            self._answers[question] = of_metric(result, str(metric)) if is_named else points[metric]

    def _rank(self, dataset: Dataset, protocol: Protocol) -> Ranking:
        """Rank the detections, reusing a recent ranking of the same data and conventions."""
        slot = self._slot(_stage_input(dataset, protocol))
        if not slot:
            slot.append(rank(dataset, protocol))
        ranking: Ranking = slot[0]
        return ranking

    def _pair(
        self, dataset: Dataset, rows: Indices, floor: Number, protocol: Protocol, how: Intersect
    ) -> Pairs:
        """Find the overlapping pairs, reusing a recent result for the same data and conventions."""
        slot = self._slot((_stage_input(dataset, protocol), rows.tobytes(), floor, how))
        if not slot:
            slot.append(find_pairs(dataset, rows, floor, protocol, how))
        pairs: Pairs = slot[0]
        return pairs


def _stage_input(dataset: Dataset, protocol: Protocol) -> Hashable:
    """Return a cache key of all that ranking and pairing depend on: the data and early conventions.

    Datasets are frozen, and compare by identity.
    """
    return dataset, tuple(getattr(protocol, name) for name in BEFORE_MATCHING)
