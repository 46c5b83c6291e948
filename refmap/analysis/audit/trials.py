"""Variants held against the claims of one evaluation, each only until it misses one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TypeAlias

from refmap.analysis.audit import questions
from refmap.analysis.audit.fit import (
    DOUBLE_NOISE,
    SINGLE_NOISE,
    Reading,
    Span,
    distance,
    fit,
    fits_within,
)
from refmap.analysis.variants.measure import Question, SharedWork
from refmap.analysis.variants.values import ClassValues
from refmap.analysis.variants.variant import Variant
from refmap.formats.logs.claims import COUNTS, RATIOS, PrintedEvaluation
from refmap.protocols import PROTOCOLS

SMALL = 20_000  # boxes
Column: TypeAlias = tuple[str | None, int | None]  # a metric and its cap: a claim for each class


@dataclass(eq=False)
class VariantTrial:
    """A variant, and its readings so far by the claim's place."""

    variant: Variant
    headline: str | None  # the metric that the claims without a name are taken for
    rounds: int = 0  # how many rounds of claims it has been held against
    passed: int = 0  # and how many it got through before its first miss
    readings: dict[int, Reading] = field(default_factory=dict)
    spans: dict[int, Span] = field(default_factory=dict)  # where it fits only within a range
    notes: tuple[str, ...] = ()
    interval: tuple[str, float, float] | None = None  # a number, and the settings of it that fit
    is_fitted: bool = False  # that number was searched for, and is none of the usual ones

    @property
    def misses(self) -> int:
        return sum(reading.fit is None for reading in self.readings.values())

    @property
    def noise(self) -> float:
        in_singles = self.variant.protocol.arithmetic.startswith("float32")
        return SINGLE_NOISE if in_singles else DOUBLE_NOISE

    @property
    def signature(self) -> tuple[float | None, ...]:
        """Its values, without the digits that depend on the order of a sum."""
        values = (self.readings[place].value for place in sorted(self.readings))
        return tuple(None if value is None else round(value, 12) for value in values)


class Trials:
    """All that has been tried on one evaluation. The cheapest claims come first."""

    def __init__(self, evaluation: PrintedEvaluation, work: SharedWork) -> None:
        self.evaluation, self.claims, self.work = evaluation, evaluation.claims, work
        self.suggested = questions.suggested(evaluation)
        self.tried: dict[tuple[Variant, str | None], VariantTrial] = {}
        self.fitted = 0  # how many numbers were fitted
        self.untried = 0.0  # about how many of their settings give a value near the claim
        self._places: dict[Column, list[int]] = defaultdict(list)
        for place, claim in enumerate(self.claims):
            self._places[claim.metric, claim.cap].append(place)
        self.rounds = _rounds(self._places)
        self._read = cache(self._readings)

    @property
    def is_large(self) -> bool:
        """Then the search spends less on what is unlikely."""
        return len(self.work.dataset.truths) + len(self.work.dataset.detections) > SMALL

    def screen(self, variants: Iterable[Variant]) -> list[VariantTrial]:
        """The trials of those variants that have every claimed metric."""
        trials = [trial for variant in dict.fromkeys(variants) for trial in self._start(variant)]
        for done in range(len(self.rounds)):
            self._advance([one for one in trials if one.rounds == done and not one.misses])
        return trials

    def complete(self, trials: Sequence[VariantTrial]) -> None:
        """Hold the trials against the remaining claims, though they have missed one."""
        for done in range(len(self.rounds)):
            self._advance([one for one in dict.fromkeys(trials) if one.rounds == done])

    def fits(self, trial: VariantTrial) -> bool:
        return trial.rounds == len(self.rounds) and not trial.misses

    def farthest(self, trial: VariantTrial) -> float:
        """The distance of its worst miss."""
        missed = ((at, one.value) for at, one in trial.readings.items() if one.fit is None)
        return max((distance(self.claims[at], value) for at, value in missed), default=0)

    def is_telling(self, trial: VariantTrial) -> bool:
        """Whether each of its changes and mistakes moves a value."""
        variant = trial.variant
        simpler = [
            replace(variant, **{kind: tuple(one for one in made if one != spared)})  # type: ignore[arg-type]
            for kind, made in (("changes", variant.changes), ("mistakes", variant.mistakes))
            for spared in made
        ]
        # Under one threshold of 0.5, AP and AP50 are one number.
        names = [trial.headline, *["AP50"] * (variant.base.thresholds == (0.5,))]
        others = (self.tried.get((one, name)) for one in simpler for name in names)
        return not any(other and _gives_the_same(other, trial) for other in others)

    def _start(self, variant: Variant) -> list[VariantTrial]:
        unnamed = any(metric is None for metric, _ in self._places)
        trials = []
        for headline in questions.headlines(variant.protocol) if unnamed else [None]:
            trial = self.tried.get((variant, headline)) or VariantTrial(variant, headline)
            if trial.rounds or all(self._question(trial, column) for column in self._places):
                trials.append(self.tried.setdefault((variant, headline), trial))
        return trials

    def _question(self, trial: VariantTrial, column: Column) -> Question | None:
        variant, metric = trial.variant, column[0] or trial.headline or ""
        asked = questions.question(variant, metric, column[1], self.evaluation)
        if asked is None or variant.name not in PROTOCOLS:
            return asked
        # A range fits much, so it goes only with what the tool is known or said to do.
        usual = not variant.changes and all(m.name == "rounded-output" for m in variant.mistakes)
        unstable = PROTOCOLS[variant.name].unstable_sort
        return asked._replace(
            over_tie_orders=unstable and (usual or variant.name in self.suggested)
        )

    def _advance(self, trials: list[VariantTrial]) -> None:
        asked = [
            (trial, column, question)
            for trial in trials
            for column in self.rounds[trial.rounds]
            if (question := self._question(trial, column))
        ]
        answers = self.work.measure([question for _, _, question in asked])
        for (trial, column, _), values in zip(asked, answers, strict=True):
            metric, cap = column[0] or trial.headline or "", column[1]
            # pycocotools has no value for a cap that is not one of its own.
            lacking = cap is not None and cap not in trial.variant.base.caps
            readings, spans = self._read(column, metric, None if lacking else values, trial.noise)
            trial.readings |= readings
            trial.spans |= spans
        for trial in trials:
            trial.rounds += 1
            trial.passed += not trial.misses

    def _readings(
        self, column: Column, metric: str, values: ClassValues | None, noise: float
    ) -> tuple[dict[int, Reading], dict[int, Span]]:
        readings, spans = {}, {}
        for place in self._places[column]:
            claim = self.claims[place]
            value = values.point.get(claim.class_name) if values else None
            if values and metric == "images" and not fit(claim, value):
                # YOLOv5 repeats the total in each row; Ultralytics counts the class's images.
                value = total if fit(claim, total := values.point[None]) else value
            how = fit(claim, value, noise)
            if how is None and value is not None and values and values.ends:
                ends = [value, *(end.point[claim.class_name] or 0 for end in values.ends)]
                if fits_within(claim, (min(ends), max(ends)), noise):
                    how, spans[place] = "tie-order", (min(ends), max(ends))
            readings[place] = Reading(metric, value, how)
        return readings, spans


def _gives_the_same(other: VariantTrial, trial: VariantTrial) -> bool:
    """As far as ``trial`` was read."""
    for at, (_, value, how) in trial.readings.items():
        theirs = other.readings.get(at)
        if theirs is None or (how and not theirs.fit) or (value is None) != (theirs.value is None):
            return False
        if abs((value or 0) - (theirs.value or 0)) > DOUBLE_NOISE:
            return False
    return True


def _rounds(places: dict[Column, list[int]]) -> list[list[Column]]:
    """What needs one matching, then what needs ten, then the ranges of size."""

    def cost(column: Column) -> int:
        metric = column[0] or "AP50"
        if metric in (*COUNTS, "AP50"):
            return 0
        if metric in (*RATIOS, "AP75") or "@" in metric:
            return 1
        return 3 if metric[-1] in "sml" else 2

    by_cost = [[column for column in places if cost(column) == level] for level in range(4)]
    return [columns for columns in by_cost if columns]
