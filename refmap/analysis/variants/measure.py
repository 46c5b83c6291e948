"""Many variants on one dataset, with the work that they share done once.

Every value equals that of :func:`refmap.analysis.variants.variant.run`.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from refmap.analysis.variants.known_pairs import KnownPairs
from refmap.analysis.variants.mistake_effects import Setup
from refmap.analysis.variants.mistakes import Mistake
from refmap.analysis.variants.values import ClassValues, Matched, PointMetric, at_point, average
from refmap.analysis.variants.variant import commit
from refmap.analysis.workers import parallel_map
from refmap.conventions import CONVENTIONS, Protocol, conventions_of
from refmap.kernel import matching
from refmap.kernel.dataset import Boxes, Dataset
from refmap.kernel.evaluate import Metric, Progress, all_matches, in_scope, size_name
from refmap.kernel.ranking import Ranking

AVERAGING = (*conventions_of("average"), "arithmetic")
HOLDING = (*conventions_of("threshold"), "arithmetic")
SCOPE = conventions_of("scope")
KEYED_APART = {*conventions_of("average", "threshold"), "score_tie", "size_ranges", "caps"}
RANKINGS_KEPT = 8
MATCHINGS_KEPT = 2


class Question(NamedTuple):
    """One number of a protocol that applies to the dataset, with some mistakes."""

    protocol: Protocol
    mistakes: tuple[Mistake, ...]
    asked: Metric | PointMetric
    over_tie_orders: bool = False

    @property
    def metric(self) -> Metric:
        """A metric that needs the same matches."""
        at_lowest = Metric("AP", self.protocol.thresholds[:1])
        return self.asked if isinstance(self.asked, Metric) else at_lowest

    @property
    def cut_off(self) -> Mistake | None:
        """A cut-off that is the only mistake leaves the matches above it as they were."""
        alone = len(self.mistakes) == 1 and self.mistakes[0].keeps_scores
        return self.mistakes[0] if alone else None


class Keys(NamedTuple):
    """Each is equal for the questions that have that part of the work in common."""

    ranking: Hashable
    matching: Hashable
    reading: Hashable  # from the matches to the number
    answer: Hashable


class SharedWork:
    """A dataset, what can matter on it, and every answer so far."""

    def __init__(
        self,
        dataset: Dataset,
        jobs: int | None = None,
        progress: Progress = lambda done, steps: None,
    ) -> None:
        image = dataset.detections.image
        self.dataset, self._jobs, self._progress = dataset, jobs, progress
        self._in_image_order = bool(np.all(np.diff(image) >= 0))
        self._most_in_an_image = int(np.bincount(image).max(initial=0))
        self._lowest_score = dataset.detections.score.min(initial=np.inf, keepdims=True)
        unflagged = [f for f in ("difficult", "crowd") if not getattr(dataset.truths, f).any()]
        self._deciding = [c for c in CONVENTIONS if c not in {*KEYED_APART, *unflagged}]
        self._answers: dict[Hashable, ClassValues] = {}
        self._by_outcomes: dict[Hashable, ClassValues] = {}
        self._pairs = KnownPairs()
        self._keys = cache(self._keys_of)
        self._changes_the_setup = cache(self._setup_differs)
        self._rankings = lru_cache(RANKINGS_KEPT)(lambda key: list[Ranking]())
        self._matchings = lru_cache(MATCHINGS_KEPT)(lambda key: dict[Metric, Matched]())

    def on(self, dataset: Dataset) -> "SharedWork":
        """A fresh start on other data, with the same workers."""
        return SharedWork(dataset, self._jobs, self._progress)

    def measure(self, questions: Sequence[Question]) -> list[ClassValues]:
        """Answer each question, matching once for all those that must make the same decisions."""
        keys = [self._keys(question) for question in questions]
        distinct = {key.answer: q for key, q in zip(keys, questions, strict=True)}
        alike: dict[Hashable, list[Question]] = defaultdict(list)
        for answer, question in distinct.items():
            if answer not in self._answers:
                alike[self._keys(question).matching].append(question)
        # Neighbours in this order share a ranking, so few are kept at a time.
        place = {ranking: n for n, ranking in enumerate(dict.fromkeys(k.ranking for k in keys))}
        batches = sorted(alike.values(), key=lambda batch: place[self._keys(batch[0]).ranking])
        parallel_map(self._answer, batches, jobs=self._jobs, progress=self._progress)
        return [self._answers[key.answer] for key in keys]

    def _setup_differs(self, mistakes: tuple[Mistake, ...], *scope: Any) -> bool:
        before = Setup(self.dataset, Protocol(**dict(zip(SCOPE, scope, strict=True))))
        after = commit(mistakes, before)
        old, new = before.dataset, after.dataset
        same_input = _same(old.truths, new.truths) and _same(old.detections, new.detections)
        return not (same_input and old.classes == new.classes and before[1:] == after[1:])

    def _telling_mistakes(self, question: Question) -> tuple[Mistake, ...]:
        """The question's mistakes, or none where they cannot move its matches."""
        protocol, mistakes, metric = question.protocol, question.mistakes, question.metric
        caps = [*protocol.caps[-1:], *filter(None, [metric.cap])]
        moot = {
            "counts-difficult": protocol.difficult == "unread",
            "counts-crowds": protocol.crowd == "unread",
            "area-from-box": metric.size_range is None and protocol.empty_boxes != "no-area",
            "cap-per-image": all(cap >= self._most_in_an_image for cap in caps),
        }
        if question.cut_off or all(moot.get(mistake.name) for mistake in mistakes):
            return ()
        return mistakes if self._changes_the_setup(mistakes, *_values(protocol, SCOPE)) else ()

    def _keys_of(self, question: Question) -> Keys:
        protocol, metric, cut_off = question.protocol, question.metric, question.cut_off
        mistakes = self._telling_mistakes(question)
        ties_alike = self._in_image_order and not protocol.class_agnostic
        ranking = (
            mistakes,
            _values(protocol, SCOPE),
            protocol.arithmetic.startswith("float32"),
            "input" if ties_alike else protocol.score_tie,
        )
        cap = max(protocol.caps, default=None)
        held_to = _held_to(_values(protocol, HOLDING))
        deciding = (
            ranking,
            _values(protocol, self._deciding),
            cap if cap and (mistakes or cap < self._most_in_an_image) else None,
            protocol.match_once and min(held_to.values()),
        )
        if cut_off and cut_off.keeps_scores and cut_off.keeps_scores(self._lowest_score).all():
            cut_off = None
        reading = cut_off, _values(protocol, AVERAGING), *question[2:]
        answer = deciding, tuple(held_to[at] for at in metric.thresholds), reading
        return Keys(ranking, (deciding, tuple(held_to.items())), reading, answer)

    def _answer(self, batch: list[Question]) -> None:
        matched = self._matched(batch)
        for question in batch:
            keys, own = self._keys(question), matched[_scope(question.metric)]
            # Most changes move no decision, and then the averages are known already.
            key = keys.ranking, own.digest, keys.reading
            if key not in self._by_outcomes:
                seen = own.above(question.cut_off.keeps_scores) if question.cut_off else own
                asked, protocol = question.asked, question.protocol
                self._by_outcomes[key] = (
                    average(seen, asked, protocol, question.over_tie_orders)
                    if isinstance(asked, Metric)
                    else at_point(seen, asked, protocol)
                )
            self._answers[keys.answer] = self._by_outcomes[key]

    def _matched(self, batch: list[Question]) -> dict[Metric, Matched]:
        keys = self._keys(batch[0])
        matched = self._matchings(keys.matching)
        if scopes := list({_scope(question.metric) for question in batch} - matched.keys()):
            setup = Setup(self.dataset, batch[0].protocol)
            dataset, protocol, stages = commit(self._telling_mistakes(batch[0]), setup)
            dataset = in_scope(dataset, protocol)
            if not (ranked := self._rankings(keys.ranking)):
                ranked.append(stages.rank(dataset, protocol))
            stages = stages._replace(pair=self._pairs.find)
            named = [_named_by_bounds(scope) for scope in scopes]
            matches = all_matches(dataset, ranked[0], named, protocol, stages)
            for scope, each in zip(scopes, named, strict=True):
                own = [matches[size_name(each.size_range), at] for at in scope.thresholds]
                matched[scope] = Matched(dataset, ranked[0], own)
        return matched


def _scope(metric: Metric) -> Metric:
    """What of a metric decides its matches."""
    return Metric("AP", metric.thresholds, metric.size_range)


def _named_by_bounds(metric: Metric) -> Metric:
    """Matches are filed under a range's name, and two variants may give one name other bounds."""
    size = metric.size_range
    return metric._replace(size_range=size and size._replace(name=repr(size[1:])))


@lru_cache(maxsize=4096)
def _held_to(values: tuple[Any, ...]) -> dict[float, Any]:
    return matching.thresholds(Protocol(**dict(zip(HOLDING, values, strict=True))))


def _values(protocol: Protocol, conventions: Sequence[str]) -> tuple[object, ...]:
    return tuple(getattr(protocol, name) for name in conventions)


def _same(a: Boxes, b: Boxes) -> bool:
    def equal(x: object, y: object) -> bool:
        return x is y or (np.array_equal(x, y) if isinstance(x, np.ndarray) else x == y)  # type: ignore[arg-type]

    return all(equal(column, getattr(b, name)) for name, column in vars(a).items())
