"""Many variants on one dataset, with the work that they share done once.

Every value equals that of :func:`refmap.analysis.variants.variant.run`.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import fields, replace
from functools import cache, lru_cache
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np

from refmap.analysis.compare.gap import as_float
from refmap.analysis.variants.mistake_effects import Setup
from refmap.analysis.variants.mistakes import Mistake
from refmap.analysis.variants.variant import commit
from refmap.analysis.workers import parallel_map
from refmap.conventions import Protocol, conventions_of
from refmap.kernel import matching
from refmap.kernel.arithmetic import Number
from refmap.kernel.average import mean
from refmap.kernel.dataset import Boxes, Dataset
from refmap.kernel.evaluate import (
    Metric,
    Progress,
    all_matches,
    class_values,
    in_scope,
    metrics_of,
    size_name,
)
from refmap.kernel.ranking import Ranking, by_class

Values: TypeAlias = dict[str, float | None]

AVERAGING = conventions_of("average")
SCOPE = conventions_of("scope")
THRESHOLDS = conventions_of("threshold")
RANKINGS_KEPT = 8


class Question(NamedTuple):
    """Some metrics of a protocol that applies to the dataset, with some mistakes."""

    protocol: Protocol
    mistakes: tuple[Mistake, ...]
    metrics: tuple[str, ...]

    def scopes(self) -> list[Metric]:
        return [metrics_of(self.protocol)[name] for name in self.metrics]


def measure(
    dataset: Dataset, questions: Sequence[Question], jobs: int | None, progress: Progress
) -> dict[Question, Values]:
    """Values each question, matching once for all those that must make the same decisions."""
    shared = SharedWork(dataset)
    alike: dict[Hashable, list[Question]] = defaultdict(list)
    for question in dict.fromkeys(questions):
        alike[shared.decisions_key(question)].append(question)
    # Neighbours in this order share a ranking, so few are kept at a time.
    batches = sorted(alike.values(), key=lambda batch: repr(shared.ranking_key(batch[0])))
    answers = parallel_map(shared.answer, batches, jobs=jobs, progress=progress)
    return dict(zip(chain(*batches), chain(*answers), strict=True))


class SharedWork:
    """A dataset, and what is known about which conventions and mistakes can matter on it."""

    def __init__(self, dataset: Dataset) -> None:
        image = dataset.detections.image
        self.dataset = dataset
        self.in_image_order = bool(np.all(np.diff(image) >= 0))
        self.most_in_an_image = int(np.bincount(image).max(initial=0))
        self.changes_the_setup = cache(self._changes_the_setup)
        self.slot_for_ranking = lru_cache(RANKINGS_KEPT)(lambda key: list[Ranking]())

    def _changes_the_setup(self, mistakes: tuple[Mistake, ...], scope: Protocol) -> bool:
        before = Setup(self.dataset, scope)
        after = commit(mistakes, before)
        old, new = before.dataset, after.dataset
        same_input = _same(old.truths, new.truths) and _same(old.detections, new.detections)
        return not (same_input and old.classes == new.classes and before[1:] == after[1:])

    def telling_mistakes(self, question: Question) -> tuple[Mistake, ...]:
        """The question's mistakes, or none where they cannot move its metrics."""
        protocol, scopes = question.protocol, question.scopes()
        caps = [*protocol.caps[-1:], *(scope.cap for scope in scopes if scope.cap)]
        moot = {
            "counts-difficult": protocol.difficult == "unread",
            "counts-crowds": protocol.crowd == "unread",
            "area-from-box": all(scope.size_range is None for scope in scopes),
            "cap-per-image": all(cap >= self.most_in_an_image for cap in caps),
        }
        mistakes = question.mistakes
        if all(moot.get(mistake.name) for mistake in mistakes):
            return ()
        return mistakes if self.changes_the_setup(mistakes, _only(protocol, SCOPE)) else ()

    def ranking_key(self, question: Question) -> Hashable:
        """Equal for questions that rank the detections alike."""
        protocol = question.protocol
        ties_alike = self.in_image_order and not protocol.class_agnostic
        return (
            self.telling_mistakes(question),
            _only(protocol, SCOPE),
            protocol.arithmetic.startswith("float32"),
            "input" if ties_alike else protocol.score_tie,
        )

    def decisions_key(self, question: Question) -> Hashable:
        """Equal for questions that need the same matches, and would make them alike."""
        protocol, truths = question.protocol, self.dataset.truths
        moot = {*AVERAGING, *THRESHOLDS, "score_tie", "size_ranges", "caps"}
        moot.update(flag for flag in ("difficult", "crowd") if not getattr(truths, flag).any())
        cap = max(protocol.caps, default=None)
        pooled = any(mistake.name == "pools-images" for mistake in question.mistakes)
        held_to = matching.thresholds(protocol)
        return (
            self.ranking_key(question),
            _only(protocol, [field.name for field in fields(Protocol) if field.name not in moot]),
            cap if cap and (pooled or cap < self.most_in_an_image) else None,
            frozenset(
                (m.size_range, t, held_to[t]) for m in question.scopes() for t in m.thresholds
            ),
        )

    def answer(self, batch: list[Question]) -> list[Values]:
        """Make the batch's decisions, then average them as each of its questions does."""
        first = batch[0]
        setup = Setup(self.dataset, first.protocol)
        dataset, protocol, stages = commit(self.telling_mistakes(first), setup)
        dataset = in_scope(dataset, protocol)
        if not (slot := self.slot_for_ranking(self.ranking_key(first))):
            slot.append(stages.rank(dataset, protocol))
        ranking = slot[0]
        matches = all_matches(dataset, ranking, first.scopes(), protocol, stages)
        in_order = by_class(ranking, dataset)

        @cache
        def column(metric: Metric, averaging: Protocol) -> list[Number | None]:
            ranked = in_order
            if metric.cap is not None:
                ranked = [rows[ranking.place[rows] < metric.cap] for rows in ranked]
            decided = matches[size_name(metric.size_range), metric.thresholds[0]]
            return list(class_values(metric, decided, dataset, ranked, averaging).values())

        def value(metric: Metric, own: Protocol) -> float | None:
            if metric.size_range is not None and not dataset.in_pixels:
                return None
            averaging = _only(own, [*AVERAGING, "arithmetic"])
            columns = [
                column(metric._replace(thresholds=(t,)), averaging) for t in metric.thresholds
            ]
            return as_float(mean((mean(row, own) for row in zip(*columns, strict=True)), own))

        return [
            {name: value(m, q.protocol) for name, m in zip(q.metrics, q.scopes(), strict=True)}
            for q in batch
        ]


def _only(protocol: Protocol, conventions: Sequence[str]) -> Protocol:
    """The protocol's values of these conventions, and the defaults of the others."""
    return replace(Protocol(), **{name: getattr(protocol, name) for name in conventions})


def _same(a: Boxes, b: Boxes) -> bool:
    columns = ((getattr(a, field.name), getattr(b, field.name)) for field in fields(a))
    return all(x is y or np.array_equal(x, y) for x, y in columns)
