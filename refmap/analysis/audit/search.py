"""The search for what printed one evaluation: protocols first, then one cause, then two."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from refmap.analysis.audit import questions
from refmap.analysis.audit.causes import (
    CUT_OFF,
    Catalogue,
    Cause,
    Explanation,
    Parameter,
    is_slight,
)
from refmap.analysis.audit.fit import Span
from refmap.analysis.audit.laws.check import check_laws, worst
from refmap.analysis.audit.trials import Trial, Trials
from refmap.analysis.audit.verdict import fits_narrowly, has_enough_evidence, matches_among
from refmap.analysis.variants.fitting import boundary, significant_digits
from refmap.kernel.dataset import Float64s
from refmap.lookup import differences

SLIGHT = 0.05  # rounding and ties of IoU move the claims no further than this
ROUGH_DIGITS, FITTED_DIGITS = 1, 3  # to which a number is narrowed at first, and when it is near
PROMISING = 0.5  # a prediction is tried if it leaves at most this share of the least distance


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


SMALL_DATA, LARGE_DATA = Effort(5, 5, 15, 3), Effort(1, 1, 3, 1)


class Search:
    """The search for the protocol and the causes that give one printed evaluation.

    ``protocols`` has the standard first, and ``plain`` has their trials without any cause.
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
        self._with_cause: dict[tuple[Trial, Cause], Trial] = {}  # by the trial without the cause
        self.plain = trials.screen(protocols)

    @property
    def tried(self) -> list[Trial]:
        """Every explanation that has been tested so far, each with its values for the claims."""
        return [trial for some in self.trials.tried.values() for trial in some]

    @property
    def fitting(self) -> list[Trial]:
        """The tested explanations that give every claim, the likeliest first.

        Of those that differ only in a fitted number, such as a cut-off, the likeliest is kept. One
        that fits as well without one of its causes is left out.
        """
        distinct: dict[object, Trial] = {}
        for trial in sorted((one for one in self.tried if one.fits), key=self.rank):
            causes = [(c.name, c.number is None and c.label) for c in trial.explanation.causes]
            distinct.setdefault((trial.explanation.name, trial.main_metric, *causes), trial)
        return [one for one in distinct.values() if not self._has_an_idle_cause(one)]

    @cached_property
    def is_impossible(self) -> bool:
        """Whether the claims contradict each other, in which case no range may excuse a miss."""
        return worst(check_laws(self.evaluation)) == "impossible"

    @property
    def remoteness(self) -> tuple[int, float]:
        """How far the nearest unchanged protocol is from the claims, as a key to sort by."""
        return min(map(_remoteness, self.plain), default=(0, 0))

    def rank(self, trial: Trial) -> tuple[object, ...]:
        """Return a key that sorts the likeliest of several fitting explanations first.

        The simplest comes first. Ties go to the tool that printed the log, then to the standard
        protocol, and finally to the explanation whose settings are the roundest numbers.
        """
        explanation = trial.explanation
        is_suggested = explanation.name in self.suggested
        numbers = [cause for cause in explanation.causes if cause.number is not None]
        return (
            explanation.complexity,
            not is_suggested,
            len(explanation.causes),
            self.suggested.index(explanation.name) if is_suggested else len(self.suggested),
            explanation.name != self.protocols[0].name,
            bool(explanation.base.yolo_release)
            != self.trials.evaluator.dataset.yolo.has_yolo_labels,
            any(reading.fit == "truncated" for reading in trial.readings.values()),
            [_unusualness(cause) for cause in numbers],
        )

    def named(self, trials: Sequence[Trial]) -> list[Trial]:
        """Keep the tested explanations whose protocol is of the tool that printed the log.

        There is none if the claims were typed, or if the log does not show its tool.
        """
        return [one for one in trials if one.explanation.name in self.suggested]

    def try_tools(self) -> None:
        """Try the named protocols against the claims, and stop as soon as a suitable one matches.

        First each is tried unchanged. Then come the steps that its tool always takes, such as
        rounding its output. If the tool that printed the log still does not match, the nearest
        trials are repeated over the settings that the log does not state, such as YOLO's input size
        or the order of equal scores.
        """
        self._update_matches()
        if self.named(self.matches) or (self.matches and not self.suggested):
            return
        tool = self.evaluation.tool
        with_own_steps = self.trials.screen(
            one.plus(cause)
            for one in self.protocols
            for cause in self.catalogue.own_steps(one, tool if one.name in self.suggested else None)
        )
        self._update_matches()
        if not self.named(self.matches) and not self.is_impossible:
            for some in (self.plain, with_own_steps):
                likely = self.named(some) if self.named(self.plain) else some
                unsure = [one for one in likely if one.explanation.has_unknowns]
                for trial in sorted(unsure, key=_remoteness)[: self._effort.unknowns]:
                    self.trials.allow_unknowns(trial)
            self._update_matches()

    def try_causes(self) -> None:
        """Search for one setting, convention or mistake that gives the claims, and then for two.

        Every cause is tried on a few protocols, and its effect there predicts where else to try it.
        A mistake that matches is challenged by pairs of ordinary settings.
        """
        if not self.plain:
            return
        anchors = self._anchors()
        for anchor in anchors:
            self._try_each_cause(anchor)
            for parameter in self.catalogue.parameters(anchor.explanation.base):
                self._fit_parameter(anchor, parameter, ROUGH_DIGITS)
        self._try_predicted(self._on_other_protocols(anchors))
        self._refine(departures=1)
        self._try_rivals(departures=1)
        self._update_matches()
        if any(cause.kind == "mistake" for one in self.matches for cause in one.explanation.causes):
            self._try_predicted(self._predicted_pairs(anchors, only_choices=True))
        elif not self.matches and not self._has_an_exact_fit:
            self._try_pairs(anchors)
        self._update_matches()

    def interval(self, trial: Trial, cause: Cause) -> Span:
        """Find the lowest and the highest value of a setting at which an explanation still fits."""
        assert cause.number is not None
        parameter = self.catalogue.parameter_of(cause, trial.explanation.base)

        def misses(number: float) -> bool:
            """Return whether the explanation stops fitting with the setting at this value."""
            other = self.trials.like(trial, trial.explanation.plus(parameter.set_to(number)))
            if other and trial.spans:
                self.trials.allow_unknowns(other)
            return not (other and other.fits)

        def edge(start: float, end: float) -> float:
            """Bisect for the last value that fits, from ``start`` towards ``end``."""
            digits = None if parameter.is_whole else FITTED_DIGITS
            return boundary(misses, start, end, digits)[0] if misses(end) else end

        return edge(cause.number, parameter.usual[0]), edge(cause.number, parameter.usual[-1])

    def _update_matches(self) -> None:
        """Decide anew which of the explanations that fit have enough evidence to be matches."""
        standard = self.protocols[0].name
        self.matches = matches_among(self.trials, self.fitting, standard, self.searches)

    def _anchors(self) -> list[Trial]:
        """Pick the few protocols on which every cause is tried, to predict its effect on the rest.

        A cause moves protocols alike if they mean the same by mAP, and agree on whether the curve
        has a ramp. So one of each such kind is taken, beside the nearest protocol of all. If the
        log names its tool, only that tool's protocols are taken.
        """
        tools = sorted(
            (one for one in self.tried if not one.explanation.departures), key=_remoteness
        )
        tools = self.named(tools) or tools
        nearest = tools[0]
        tools.sort(key=lambda one: one.explanation.name != self.protocols[0].name)
        families: dict[object, Trial] = {}
        for trial in tools:
            families.setdefault((trial.main_metric, trial.variant.protocol.ramp), trial)
        anchors = dict.fromkeys([nearest, *families.values()])
        return list(anchors)[: self._effort.protocols]

    def _try_each_cause(self, anchor: Trial) -> None:
        """Evaluate an explanation with each cause added in turn, and record how the values move.

        Causes that change only rounding or ties are skipped unless it is near the claims already.
        """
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
        """Evaluate an explanation with one more cause; the result is ``None`` if it cannot apply.

        The effect is recorded for predictions, if the explanation had no cause but its tool's own.
        """
        trial = self.trials.like(anchor, anchor.explanation.plus(cause))
        if trial and not anchor.explanation.departures:
            self._with_cause[anchor, cause] = trial
        return trial

    def _fit_parameter(self, anchor: Trial, parameter: Parameter, digits: int) -> None:
        """Search for the score cut-off, IoU threshold or max detections that gives the claims.

        Its usual values are tried, and it is bisected between any two whose results enclose the
        claims.
        """

        def errors_at(number: float) -> Float64s | None:
            """Return each claim's error at this setting; ``None`` if it fits or cannot apply."""
            trial = self._note_effect(anchor, parameter.set_to(number))
            return None if trial is None or trial.fits else trial.errors

        usual = {number: errors_at(number) for number in parameter.usual}
        for (low, below), (high, above) in pairwise(usual.items()):
            if below is None or above is None:
                continue
            start, end = np.nansum(below), np.nansum(above)
            # Each claim should lie between its two values, or no further out than they differ.
            outside = np.nansum(np.minimum(abs(below), abs(above)) * (below * above > 0))
            if start * end < 0 and outside <= np.nansum(abs(above - below)):
                _bisect(errors_at, end, low, high, None if parameter.is_whole else digits)

    def _try_pairs(self, anchors: list[Trial]) -> None:
        """Search for two causes that together give the claims.

        A second one is added to the single cause that fits most claims. If that fails, the pairs
        whose effects are predicted to add up are tried.
        """
        for trial in self._nearest(departures=1)[:1]:
            fits_more = _remoteness(trial)[0] < self.remoteness[0]
            if fits_more and not self.trials.evaluator.is_large:
                self._try_each_cause(trial)
        if not self._has_an_exact_fit:
            self._try_predicted(self._predicted_pairs(anchors, only_choices=False))
        if not self._has_an_exact_fit and not self.trials.evaluator.is_large:
            self._try_mistakes_after_a_cut_off()
        self._refine(departures=2)
        self._try_rivals(departures=2)

    def _try_mistakes_after_a_cut_off(self) -> None:
        """Fit the nearest score cut-off anew, beside each mistake that acts on what it leaves.

        Such a mistake may do nothing by itself, so adding up single effects cannot predict it.
        """
        cut = [one for one in self._nearest(1) if one.explanation.departures[0].name == CUT_OFF]
        for trial in cut[:1]:
            explanation, cut_off = trial.explanation, trial.explanation.departures[0]
            parameter = self.catalogue.parameter_of(cut_off, explanation.base)
            for cause in self.catalogue.after_a_cut_off():
                if uncut := self.trials.like(trial, explanation.without(cut_off).plus(cause)):
                    self._fit_parameter(uncut, parameter, ROUGH_DIGITS)

    def _effects_on(self, anchors: Sequence[Trial]) -> tuple[list[Cause], Float64s]:
        """List the causes that moved these explanations' values, with each one's moves.

        The search adds these moves to other explanations' errors, to predict which are worth
        evaluating.
        """
        wanted = set(anchors)
        moves = [
            (cause, move)
            for (anchor, cause), trial in self._with_cause.items()
            if anchor in wanted and np.nansum(abs(move := trial.errors - anchor.errors))
        ]
        return [cause for cause, _ in moves], np.array([move for _, move in moves])

    def _on_other_protocols(self, anchors: list[Trial]) -> Iterator[Prediction]:
        """Predict which causes would bring the other protocols near the claims, and yield those.

        A cause is assumed to move each protocol as it moved the ones on which it was tried.
        """
        causes, effects = self._effects_on([anchor for anchor, _ in self._with_cause])
        for trial in self.plain if causes else ():
            distances = _distances(trial.errors + effects)
            for index in np.flatnonzero(distances <= self._reach):
                if trial not in anchors and not trial.explanation.holds(causes[index]):
                    yield Prediction(distances[index], trial.explanation, (causes[index],))

    def _predicted_pairs(self, anchors: list[Trial], *, only_choices: bool) -> Iterator[Prediction]:
        """Predict which pairs of causes come near the claims, by adding their single effects.

        With ``only_choices``, both must be ordinary settings, such as a cut-off and a threshold.
        """
        for anchor in anchors:
            if anchor is anchors[0] and not only_choices and not self.trials.evaluator.is_large:
                # One cause of a pair may show only in claims that it was not held against alone.
                own = [one for (base, _), one in self._with_cause.items() if base is anchor]
                self.trials.complete([anchor, *own])
            causes, effects = self._effects_on([anchor])
            first, second = np.triu_indices(len(causes), 1)
            if len(first):
                distances = _distances(anchor.errors + effects[first] + effects[second])
                for index in np.flatnonzero(distances <= self._reach):
                    pair = causes[first[index]], causes[second[index]]
                    are_choices = pair[0].kind == pair[1].kind == "choice"
                    if pair[0].name != pair[1].name and (are_choices or not only_choices):
                        yield Prediction(distances[index], anchor.explanation, pair)

    @property
    def _has_an_exact_fit(self) -> bool:
        """Whether some explanation gives every claim as a value, and not merely within a range.

        If so, the search skips its costlier steps.
        """
        return any(one.fits and not one.spans for one in self.tried)

    @property
    def _reach(self) -> float:
        """How near the claims a predicted explanation must come to be worth evaluating."""
        return PROMISING * min(one.distance for one in self.plain)

    def _try_predicted(self, predicted: Iterable[Prediction]) -> None:
        """Evaluate those new explanations that are predicted to come nearest to the claims."""
        chosen: dict[object, Explanation] = {}
        for _, explanation, causes in sorted(predicted, key=lambda one: one.distance):
            key = explanation.name, *(cause.parameter for cause in causes)
            if key not in chosen:  # one setting of each cause, since `_refine` fits it anew
                chosen[key] = reduce(Explanation.plus, causes, explanation)
            if len(chosen) == self._effort.predicted:
                break
        self.trials.screen(chosen.values())

    def _try_rivals(self, departures: int) -> None:
        """Try to get the best explanation's values from other protocols, for the verdict to weigh.

        Each protocol is given that explanation's causes, or one changed convention that brings it
        nearer to the same rules. If nothing fits, the best explanation is the nearest with
        ``departures`` causes. A convention or mistake that fits is tried in its other settings too.
        """
        for trial in self.fitting[:1] or self._nearest(departures)[:1]:
            if self._deserves_rivals(trial):
                self.trials.screen(
                    rival for one in self.protocols for rival in self._rivals(trial, one)
                )
        for trial in self.fitting[:1]:
            explanation = trial.explanation
            names = [cause.name for cause in explanation.departures if cause.number is None]
            causes = self.catalogue.causes(explanation.base)
            self.trials.screen(explanation.plus(one) for one in causes if one.name in names)

    def _rivals(self, trial: Trial, other: Explanation) -> Iterator[Explanation]:
        """Yield the explanations by which another protocol could give a trial's values.

        They have one of the trial's causes, or all of its settings and mistakes. The latter also
        come with the usual values on either side of a fitted number, since 0.32 under one tool's
        rules may be 0.3 under another's. If the trial changes a convention, they also come with
        each single change towards its rules.
        """
        causes = trial.explanation.departures
        yield from (other.plus(cause) for cause in causes if not other.holds(cause))
        kept = [cause for cause in causes if cause.kind != "convention"]
        with_kept = reduce(Explanation.plus, kept, other)
        yield with_kept
        for cause in kept:
            if cause.number is not None and trial.fits and not self.trials.evaluator.is_large:
                parameter = self.catalogue.parameter_of(cause, other.base)
                for number in parameter.usual_around(cause.number):
                    yield with_kept.plus(parameter.set_to(number))
        if len(kept) < len(causes):
            differing = differences(other.base, trial.explanation.variant.protocol).items()
            for cause in self.catalogue.causes(other.base):
                if cause.changes and cause.changes[0] in differing:
                    yield with_kept.plus(cause)

    def _deserves_rivals(self, trial: Trial) -> bool:
        """Return whether an explanation's causes are worth trying on every other protocol.

        They are if it fits, comes much nearer the claims than any unchanged protocol, or fits more
        of them. On large data that costs too much, unless the causes could otherwise be named.
        """
        if self.trials.evaluator.is_large:
            fits = trial.fits and fits_narrowly(self.trials, trial)
            return fits and has_enough_evidence(self.trials, trial, self.searches)
        fits_more = _remoteness(trial)[0] < self.remoteness[0]
        return trial.fits or fits_more or trial.distance <= self._reach

    def _refine(self, departures: int) -> None:
        """Retry the nearest explanations, fitting their settings finely and allowing ranges.

        They are those with ``departures`` causes besides their tool's own. If one fits already,
        this only looks for a more usual setting that fits too.
        """
        for trial in self.fitting[:1] if self._has_an_exact_fit else self._nearest(departures):
            for cause in trial.explanation.departures:
                rest = self.trials.like(trial, trial.explanation.without(cause))
                if rest and cause.number is not None:
                    parameter = self.catalogue.parameter_of(cause, trial.explanation.base)
                    self._fit_parameter(rest, parameter, FITTED_DIGITS)
        if not self._has_an_exact_fit and not self.is_impossible:
            for trial in self._nearest(departures):
                self.trials.allow_unknowns(trial)

    def _nearest(self, departures: int) -> list[Trial]:
        """List the few tested explanations nearest the claims that have ``departures`` causes.

        What a tool does by itself is not counted as a cause. There is one explanation for each
        protocol and set of causes, and those with equal values count once.
        """
        some = [one for one in self.tried if len(one.explanation.departures) == departures]
        distinct: dict[object, Trial] = {}
        for trial in sorted(some, key=_remoteness):
            names = (cause.name for cause in trial.explanation.causes)
            distinct.setdefault((trial.explanation.name, *names), trial)
        by_values = {trial.values: trial for trial in reversed(distinct.values())}
        return sorted(by_values.values(), key=_remoteness)[: self._effort.refined]

    def _has_an_idle_cause(self, trial: Trial) -> bool:
        """Return whether an explanation fits the claims as well without one of its causes.

        Such an explanation is not reported, since the claims are no evidence of that cause.
        """
        explanation = trial.explanation
        simpler = (self.trials.tried.get(explanation.without(c), ()) for c in explanation.causes)
        return any(one.fits and len(one.spans) <= len(trial.spans) for s in simpler for one in s)


def _remoteness(trial: Trial) -> tuple[int, float]:
    """Return a key that sorts first the explanation that fits most claims, and then the nearest."""
    return trial.misses - len(trial.readings), trial.distance


def _bisect(
    errors_at: Callable[[float], Float64s | None],
    past: float,
    low: float,
    high: float,
    digits: int | None,
) -> None:
    """Bisect a setting between ``low`` and ``high`` in search of a value that gives the claims.

    ``errors_at`` evaluates one value and records the trial; it returns ``None`` if that fits, which
    ends the search. ``past`` is the sum of the errors at ``high``, which has the other sign at
    ``low``.
    """

    def is_past(number: float) -> bool | None:
        errors = errors_at(number)
        return None if errors is None else bool(np.nansum(errors) * past > 0)

    boundary(is_past, low, high, digits)


def _distances(errors: Float64s) -> Float64s:
    """Average the absolute errors in each row, leaving out the NaN of claims not yet computed.

    Each row has one explanation's predicted error for each claim, so the result says which come
    nearest.
    """
    known = np.maximum(np.sum(~np.isnan(errors), axis=1), 1)
    distances: Float64s = np.nansum(abs(errors), axis=1) / known
    return distances


def _unusualness(cause: Cause) -> tuple[int, float]:
    """Return a key that sorts first the setting a person would choose: round, near the default."""
    assert cause.number is not None
    default = {"thresholds": 0.5, CUT_OFF: 0.25}.get(cause.name, 100)
    return significant_digits(cause.number) - (cause.number == default), abs(cause.number - default)
