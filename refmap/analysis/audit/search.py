"""The search for what printed one evaluation: protocols first, then one cause, then two."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from refmap.analysis.audit import questions
from refmap.analysis.audit.causes import Catalogue, Cause, Explanation, Parameter, is_slight
from refmap.analysis.audit.fit import Span
from refmap.analysis.audit.laws.check import check_laws, worst
from refmap.analysis.audit.trials import Trial, Trials
from refmap.analysis.audit.verdict import matches_among, odd_bits
from refmap.analysis.variants.fitting import boundary, significant_digits
from refmap.kernel.dataset import Doubles

SLIGHT = 0.05  # rounding and ties of IoU move the claims no further than this
FITTED_DIGITS = 4
PROMISING = 0.5  # a prediction is tried if it leaves at most this share of the least distance
FALL_AS_TP_RISES = ("FP", "FN", "P")  # so their errors do not say which way a parameter should go


class Effort(NamedTuple):
    """How many explanations each step may evaluate."""

    unknowns: int  # of the nearest tools, whose unknown settings and ranges are tried
    protocols: int  # on which every cause is tried
    predicted: int  # of the combinations that were predicted from those
    refined: int  # of the nearest, whose number is fitted again and whose ranges are computed


class Prediction(NamedTuple):
    """How near to the claims an explanation should come once some causes are added to it."""

    distance: float
    explanation: Explanation
    causes: tuple[Cause, ...]


SMALL_DATA, LARGE_DATA = Effort(5, 3, 20, 3), Effort(1, 1, 3, 1)


class Search:
    """One evaluation, what has been tried on it, and the matches so far.

    ``protocols`` has the standard first.
    """

    def __init__(
        self, trials: Trials, catalogue: Catalogue, protocols: Sequence[Explanation]
    ) -> None:
        self.trials, self.catalogue, self.protocols = trials, catalogue, protocols
        self.suggested = questions.suggested(trials.evaluation)
        self.not_searched = dict(catalogue.too_slow)  # by a protocol's or mistake's name, why
        self.evaluation = trials.evaluation
        self.matches: list[Trial] = []
        self.searches = 1  # how many of the log's evaluations are searched like this one
        self._effort = LARGE_DATA if trials.evaluator.is_large else SMALL_DATA
        self._effects: dict[Cause, list[tuple[Trial, Doubles]]] = {}  # on each protocol's errors
        self.plain = trials.screen(protocols)

    @property
    def tried(self) -> list[Trial]:
        """Every trial so far."""
        return [trial for some in self.trials.tried.values() for trial in some]

    @property
    def fitting(self) -> list[Trial]:
        """The trials that fit every claim, best first, with one setting for each cause."""
        distinct: dict[object, Trial] = {}
        for trial in sorted((one for one in self.tried if one.fits), key=self.rank):
            causes = [(c.name, c.number is None and c.label) for c in trial.explanation.causes]
            distinct.setdefault((trial.explanation.name, trial.main_metric, *causes), trial)
        return [one for one in distinct.values() if not self._has_an_idle_cause(one)]

    @property
    def is_impossible(self) -> bool:
        """Whether the claims contradict each other, so that no files can give them."""
        return worst(check_laws(self.evaluation)) == "impossible"

    @property
    def remoteness(self) -> tuple[int, float]:
        """Lower where some unchanged protocol comes nearer to the claims."""
        return min(map(_remoteness, self.plain), default=(0, 0))

    def rank(self, trial: Trial) -> tuple[object, ...]:
        """The key that sorts simple trials first; among equals, the order of trying decides."""
        explanation = trial.explanation
        is_suggested = explanation.name in self.suggested
        numbers = [cause for cause in explanation.causes if cause.number is not None]
        return (
            explanation.complexity,
            not is_suggested,
            len(explanation.causes),
            bool(trial.spans),
            sum(map(odd_bits, numbers)),
            self.suggested.index(explanation.name) if is_suggested else len(self.suggested),
            any(reading.fit == "truncated" for reading in trial.readings.values()),
            [_unusualness(cause) for cause in numbers],
        )

    def named(self, trials: Sequence[Trial]) -> list[Trial]:
        """Keep the trials whose protocol is one of the tool that the log names."""
        return [one for one in trials if one.explanation.name in self.suggested]

    def try_tools(self) -> None:
        """Try the tools as they come: each protocol, then with what its tool does by itself."""
        self._judge()
        if self.named(self.matches) or (self.matches and not self.suggested):
            return
        tool = self.evaluation.tool
        with_own_steps = self.trials.screen(
            one.plus(cause)
            for one in self.protocols
            for cause in self.catalogue.own_steps(one, tool if one.name in self.suggested else None)
        )
        self._judge()
        if not self.named(self.matches) and not self.is_impossible:
            for some in (self.plain, with_own_steps):
                likely = self.named(some) if self.named(self.plain) else some
                unsure = [one for one in likely if one.explanation.has_unknowns]
                for trial in sorted(unsure, key=_remoteness)[: self._effort.unknowns]:
                    self.trials.allow_unknowns(trial)
            self._judge()

    def try_causes(self) -> None:
        """Try one cause and, if none fits, two. Every step is measured in the calibration."""
        if not self.plain or self.is_impossible:
            return
        anchors = self._anchors()
        for anchor in anchors:
            self._try_each_cause(anchor)
            for parameter in self.catalogue.parameters(anchor.explanation.base):
                self._fit(anchor, parameter)
        self._try_predicted(self._on_other_protocols(anchors))
        self._refine(departures=1)
        self._judge()
        if any(cause.kind == "mistake" for one in self.matches for cause in one.explanation.causes):
            self._try_predicted(self._pairs(anchors, only_choices=True))
        elif not self.matches and not any(one.fits and not one.spans for one in self.tried):
            self._try_predicted(self._pairs(anchors, only_choices=False))
            self._refine(departures=2)
        self._judge()

    def interval(self, trial: Trial, cause: Cause) -> Span:
        """The lowest and the highest setting of a cause's number at which the trial still fits."""
        assert cause.number is not None
        parameter = self.catalogue.parameter_of(cause, trial.explanation.base)

        def misses(number: float) -> bool:
            other = self.trials.like(trial, trial.explanation.plus(parameter.set_to(number)))
            if other and trial.spans:
                self.trials.allow_unknowns(other)
            return not (other and other.fits)

        def edge(start: float, end: float) -> float:
            digits = None if parameter.is_whole else FITTED_DIGITS - 1
            return boundary(misses, start, end, digits)[0] if misses(end) else end

        return edge(cause.number, parameter.usual[0]), edge(cause.number, parameter.usual[-1])

    def _judge(self) -> None:
        """Apply the verdict's rule to all that fits so far."""
        self.matches = matches_among(self.trials, self.fitting, self.searches)

    def _anchors(self) -> list[Trial]:
        """The trials to which every cause is added.

        They are those of the log's tool, or else the standard and the nearest protocols. Any that
        give the same values count once.
        """
        tools = [one for one in self.tried if not one.explanation.departures]
        tools.sort(key=_remoteness)
        named = self.named(tools)
        if not named and self._effort.protocols > 1:
            standard = [one for one in tools if one.explanation == self.protocols[0]]
            tools = [*standard[:1], *tools]
        distinct: dict[object, Trial] = {}
        for trial in named or tools:
            distinct.setdefault(trial.values, trial)
        return list(distinct.values())[: self._effort.protocols]

    def _try_each_cause(self, anchor: Trial) -> None:
        """Add each cause to the anchor, and note how it moves the values."""
        explanation = anchor.explanation
        causes = [
            cause
            for cause in self.catalogue.causes(explanation.base)
            if anchor.distance <= SLIGHT or not is_slight(cause)
        ]
        self.trials.screen(map(explanation.plus, causes))
        for cause in causes:
            self._note_effect(anchor, cause)

    def _note_effect(self, anchor: Trial, cause: Cause) -> Trial | None:
        """Add a cause to the anchor, and keep the change in the errors for later predictions."""
        trial = self.trials.like(anchor, anchor.explanation.plus(cause))
        if trial and not anchor.explanation.departures:
            self._effects.setdefault(cause, []).append((anchor, trial.errors - anchor.errors))
        return trial

    def _fit(self, anchor: Trial, parameter: Parameter) -> None:
        """Bisect a parameter between any two of its usual values that enclose the claims."""
        signs = np.array([claim.metric not in FALL_AS_TP_RISES for claim in self.trials.claims])

        def errors_at(number: float) -> Doubles | None:
            trial = self._note_effect(anchor, parameter.set_to(number))
            return None if trial is None or trial.fits else trial.errors

        usual = {number: errors_at(number) for number in parameter.usual}
        if any(errors is None for errors in usual.values()):
            return
        for (low, below), (high, above) in pairwise(usual.items()):
            if below is None or above is None:
                continue
            start, end = np.nansum(below * signs), np.nansum(above * signs)
            # Each claim should lie between its two values, or no further out than they differ.
            outside = np.nansum(np.minimum(abs(below), abs(above)) * (below * above > 0))
            if start * end < 0 and outside <= np.nansum(abs(above - below)):
                _bisect(errors_at, signs * end, low, high, parameter.is_whole)

    def _on_other_protocols(self, anchors: list[Trial]) -> Iterator[Prediction]:
        """Each cause on each other protocol, with the distance that the anchors predict for it."""
        moving = {
            cause: effects
            for cause, effects in self._effects.items()
            if any(np.nansum(abs(effect)) for _, effect in effects)
        }
        causes = [cause for cause, effects in moving.items() for _ in effects]
        effects = np.array([effect for some in moving.values() for _, effect in some])
        for trial in self.plain if causes else ():
            base = trial.explanation
            for distance, cause in zip(_distances(trial.errors + effects), causes, strict=True):
                if trial not in anchors and not base.holds(cause):
                    yield Prediction(distance, base, (cause,))

    def _pairs(self, anchors: list[Trial], *, only_choices: bool) -> Iterator[Prediction]:
        """Each pair of causes on each anchor, with the distance that their effects add up to."""
        for anchor in anchors:
            own = {
                cause: effect
                for cause, effects in self._effects.items()
                for trial, effect in effects
                if trial is anchor and np.nansum(abs(effect))
                if cause.kind == "choice" or not only_choices
            }
            pairs = [(a, b) for a, b in combinations(own, 2) if a.name != b.name]
            predicted = np.array([anchor.errors + own[a] + own[b] for a, b in pairs])
            for distance, pair in zip(_distances(predicted) if pairs else (), pairs, strict=True):
                yield Prediction(distance, anchor.explanation, pair)

    def _try_predicted(self, predicted: Iterable[Prediction]) -> None:
        """Evaluate those new explanations that are predicted to come nearest to the claims."""
        chosen: dict[Explanation, None] = {}
        reach = PROMISING * min(one.distance for one in self.plain)
        for _, explanation, causes in sorted(
            (one for one in predicted if one.distance <= reach), key=lambda one: one.distance
        ):
            for cause in causes:
                explanation = explanation.plus(cause)
            if explanation not in self.trials.tried:
                chosen[explanation] = None
            if len(chosen) == self._effort.predicted:
                break
        self.trials.screen(chosen)

    def _refine(self, departures: int) -> None:
        """Give the nearest trials a second chance: fit their numbers anew, and allow ranges."""
        for trial in self._nearest(departures):
            for cause in trial.explanation.departures:
                rest = self.trials.like(trial, trial.explanation.without(cause))
                if rest and cause.number is not None:
                    self._fit(rest, self.catalogue.parameter_of(cause, trial.explanation.base))
        if not any(one.fits and not one.spans for one in self.tried):
            for trial in self._nearest(departures):
                self.trials.allow_unknowns(trial)

    def _nearest(self, departures: int) -> list[Trial]:
        """The nearest trials with so many departures, one for each protocol and set of causes."""
        some = [one for one in self.tried if len(one.explanation.departures) == departures]
        distinct: dict[object, Trial] = {}
        for trial in sorted(some, key=_remoteness):
            names = (cause.name for cause in trial.explanation.causes)
            distinct.setdefault((trial.explanation.name, *names), trial)
        return list(distinct.values())[: self._effort.refined]

    def _has_an_idle_cause(self, trial: Trial) -> bool:
        """Whether the trial would fit just as well without one of its causes."""
        explanation = trial.explanation
        simpler = (self.trials.tried.get(explanation.without(c), ()) for c in explanation.causes)
        return any(one.fits and len(one.spans) <= len(trial.spans) for s in simpler for one in s)


def _remoteness(trial: Trial) -> tuple[int, float]:
    """Lower for a trial that fits more rounds of claims, and then for one that misses by less."""
    return -trial.rounds_passed, trial.distance


def _bisect(
    errors_at: Callable[[float], Doubles | None],
    past: Doubles,
    low: float,
    high: float,
    is_whole: bool,
) -> None:
    """Try numbers from ``low`` to ``high`` until one fits, which ``errors_at`` shows by ``None``.

    ``past`` weighs the errors so that their sum is positive at ``high``, and negative at ``low``.
    """

    def is_past(number: float) -> bool | None:
        errors = errors_at(number)
        return None if errors is None else bool(np.nansum(errors * past) > 0)

    boundary(is_past, low, high, None if is_whole else FITTED_DIGITS)


def _distances(errors: Doubles) -> list[float]:
    """The mean size of each row's errors, over the claims for which it has one."""
    known = np.maximum(np.sum(~np.isnan(errors), axis=1), 1)
    distances: list[float] = (np.nansum(abs(errors), axis=1) / known).tolist()
    return distances


def _unusualness(cause: Cause) -> tuple[int, float]:
    """Lower for the setting that a person would choose: a round one, near the default."""
    assert cause.number is not None
    default = {"thresholds": 0.5, "score-cut-off": 0.25}.get(cause.name, 100)
    return significant_digits(cause.number) - (cause.number == default), abs(cause.number - default)
