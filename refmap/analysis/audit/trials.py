"""Explanations tested against the claims of one evaluation, each only until it misses one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from refmap.analysis.audit import questions, yolo_runs
from refmap.analysis.audit.causes import Explanation
from refmap.analysis.audit.fit import (
    FLOAT32_NOISE,
    FLOAT64_NOISE,
    FitKind,
    Reading,
    Span,
    excess,
    fit,
    fits_within,
)
from refmap.analysis.audit.questions import SIZES_OF_THE_FILES
from refmap.analysis.variants.measure import Evaluator, Question
from refmap.analysis.variants.mistake_effects import Setup
from refmap.analysis.variants.values import ClassValues
from refmap.analysis.variants.variant import Variant, commit
from refmap.formats.logs.claims import COUNTS, RATIOS, Claim, PrintedEvaluation
from refmap.kernel.dataset import Float64s
from refmap.protocols import PROTOCOLS
from refmap.steps import refusal

Column: TypeAlias = tuple[str | None, int | None]  # a metric and its max detections, for all rows

RUNS_WITH_RANGES = 2  # of the possible YOLO runs, the nearest whose ranges are computed
FAR = 0.15  # what a run's saved files lose moves no number further than this


@dataclass(eq=False)
class Trial:
    """An explanation, and what it gives for each claim so far. Claims are known by their index."""

    explanation: Explanation
    main_metric: str | None  # what a claim called mAP is taken for; None if there is no such claim
    errors: Float64s  # how far each value lies above its claim: 0 if it fits, NaN if not computed
    rounds: int = 0  # how many rounds of claims it has been held against
    readings: dict[int, Reading] = field(default_factory=dict)
    spans: dict[int, Span] = field(default_factory=dict)  # where it fits only within a range
    notes: tuple[str, ...] = ()  # why those ranges have a width
    is_final: bool = False  # it has been allowed all that is unknown about its tool's run
    assumed: Variant | None = None  # the run whose values it took, if that was a guess

    @property
    def variant(self) -> Variant:
        """The protocol and mistakes that give this trial's values, with any guessed YOLO run."""
        return self.assumed or self.explanation.variant

    @property
    def misses(self) -> int:
        """How many of the claims computed so far this explanation fails to give."""
        return sum(reading.fit is None for reading in self.readings.values())

    @property
    def fits(self) -> bool:
        """Whether every claim has been computed, and this explanation gives them all."""
        return len(self.readings) == len(self.errors) and not self.misses

    @property
    def distance(self) -> float:
        """This explanation's mean absolute error over the claims computed so far."""
        return float(np.nansum(np.abs(self.errors))) / len(self.readings)

    @property
    def noise(self) -> float:
        """How far a tool's value can lie from ours through its arithmetic alone."""
        in_float32 = self.explanation.variant.protocol.arithmetic.startswith("float32")
        return FLOAT32_NOISE if in_float32 else FLOAT64_NOISE

    @property
    def values(self) -> tuple[float | None, ...]:
        """This explanation's value for each claim, rounded to hide the order of a sum."""
        values = (self.readings[index].value for index in sorted(self.readings))
        return tuple(None if value is None else round(value, 12) for value in values)

    def accept_within(self, claim: Claim, index: int, span: Span, kind: FitKind) -> None:
        """Count a missed claim as fitting if it lies in the range that the tool may print."""
        if fits_within(claim, span, self.noise):
            self.readings[index] = self.readings[index]._replace(fit=kind)
            self.spans[index], self.errors[index] = span, 0

    def adopt(self, other: "Trial", notes: Sequence[str | None]) -> None:
        """Take over the values of another test of the same explanation, which fits the claims.

        That test assumed something that the log leaves open, such as a YOLO run's input size or the
        order of equal scores. ``notes`` tell the reader what.
        """
        self.readings, self.spans, self.errors = other.readings, other.spans, other.errors
        self.rounds = other.rounds
        self.assumed, self.notes = other.variant, tuple(filter(None, notes))


class Trials:
    """All that has been tried on one evaluation. The claims that cost least are tested first."""

    def __init__(self, evaluation: PrintedEvaluation, evaluator: Evaluator) -> None:
        self.evaluation, self.claims, self.evaluator = evaluation, evaluation.claims, evaluator
        self.tried: dict[Explanation, list[Trial]] = {}  # one trial for each meaning of "mAP"
        self._indices: dict[Column, list[int]] = defaultdict(list)
        for index, claim in enumerate(self.claims):
            self._indices[claim.metric, claim.cap].append(index)
        by_cost = [[c for c in self._indices if _cost(c[0]) == cost] for cost in range(4)]
        self._rounds = [columns for columns in by_cost if columns]

    def screen(self, explanations: Iterable[Explanation]) -> list[Trial]:
        """Test explanations against the claims, cheapest first, dropping each at its first miss.

        It returns all their trials, fitting or not. An explanation has one for each meaning of an
        unspecified mAP, and none if it lacks a claimed metric.
        """
        trials = [trial for one in dict.fromkeys(explanations) for trial in self._trials_of(one)]
        for done in range(len(self._rounds)):
            self._advance([one for one in trials if one.rounds == done and not one.misses])
        return trials

    def complete(self, trials: Sequence[Trial]) -> None:
        """Compute these trials' values for all remaining claims, even if they have missed one."""
        for done in range(len(self._rounds)):
            self._advance([one for one in dict.fromkeys(trials) if one.rounds == done])

    def like(self, trial: Trial, explanation: Explanation) -> Trial | None:
        """Test another explanation, taking mAP to mean the same metric as in ``trial`` if it can.

        It returns ``None`` if that explanation cannot give the claimed metrics.
        """
        found = self.tried.get(explanation) or self.screen([explanation])
        same = (one for one in found if one.main_metric == trial.main_metric)
        return next(same, found[0] if found else None)

    def allow_unknowns(self, trial: Trial) -> None:
        """Make a trial fit if what is not known about its tool's run explains every miss.

        A YOLO run's release and input size are seldom stated, and the files that it saves are not
        quite what it scored. A tool that sorts unstably has no fixed answer on equal scores.
        """
        counts = (one for one in trial.readings.values() if one.metric in SIZES_OF_THE_FILES)
        if trial.fits or trial.is_final or not all(one.fit for one in counts):
            return
        trial.is_final = True
        explanation = trial.explanation
        thorough = not explanation.causes and not self.evaluator.is_large
        bases = yolo_runs.possible_runs(
            explanation.name,
            explanation.base,
            self.evaluation,
            self.evaluator.dataset,
            thorough=thorough,
        )
        runs = [
            self._blank_trial(replace(explanation, base=base), trial.main_metric) for base in bases
        ]
        runs = [run for run in runs if not refusal(self.evaluator.dataset, run.variant.protocol)]
        self.complete(runs)
        if exact := [run for run in runs if run.fits]:
            trial.adopt(exact[0], [yolo_runs.note_on_sizes([run.variant.base for run in exact])])
            return
        runs.sort(key=lambda run: run.distance)
        for run in runs[:RUNS_WITH_RANGES]:
            if causes := self._allow_saved_files(run):
                trial.adopt(run, causes)
                return
        reordered = self._blank_trial(explanation, trial.main_metric)
        if self._allow_tie_orders(reordered):
            trial.adopt(reordered, [])

    def _allow_tie_orders(self, trial: Trial) -> bool:
        """Accept each claim that some order of equal scores gives, and return whether all then fit.

        This applies only to a tool whose sort is unstable.
        """
        named = PROTOCOLS.get(trial.explanation.name)
        if not (named and named.unstable_sort):
            return False
        for columns in self._rounds:
            self._advance([trial])
            for column in columns:
                missed = [i for i in self._indices[column] if not trial.readings[i].fit]
                asked = self._question(trial, column)
                if not (missed and asked and isinstance(asked.metric, str)):
                    continue
                ends = self.evaluator.over_tie_orders(asked)
                for index in missed if ends else ():
                    claim = self.claims[index]
                    low, high = (end.get(claim.class_name) for end in ends or ())
                    if low is not None and high is not None:
                        trial.accept_within(claim, index, (low, high), "tie-order")
            if trial.misses:
                return False
        return True

    def _allow_saved_files(self, trial: Trial) -> tuple[str, ...]:
        """Accept each claim in the range that a YOLO run's rounded output files leave open.

        If all claims then fit, it returns sentences on what the files lose, and otherwise none.
        """
        variant = trial.variant
        has_other_rules = any(
            cause.kind == "convention" or any(one.acts_on == "stage" for one in cause.mistakes)
            for cause in trial.explanation.causes
        )
        if has_other_rules or np.abs(trial.errors).min(where=trial.errors != 0, initial=1) > FAR:
            return ()
        dataset, protocol, _ = commit(
            variant.mistakes, Setup(self.evaluator.dataset, variant.protocol)
        )
        if (printable := yolo_runs.printable(dataset, protocol, self.evaluation)) is None:
            return ()
        for index, reading in trial.readings.items():
            claim = self.claims[index]
            name = claim.class_name
            row = printable.metrics if name is None else printable.per_class.get(name, {})
            if not reading.fit and (span := row.get(reading.metric)):
                trial.accept_within(claim, index, (span.low, span.high), "saved-files")
        return printable.causes if trial.fits else ()

    def _blank_trial(self, explanation: Explanation, main_metric: str | None) -> Trial:
        """Start a trial of an explanation, with no claim computed yet."""
        return Trial(explanation, main_metric, np.full(len(self.claims), np.nan))

    def _trials_of(self, explanation: Explanation) -> list[Trial]:
        """Return an explanation's trials, one for each meaning of mAP, creating them on first use.

        There are none if its protocol cannot score the files, or lacks a claimed metric.
        """
        if explanation not in self.tried:
            protocol = explanation.variant.protocol
            has_unnamed = any(metric is None for metric, _ in self._indices)
            meanings = questions.main_metrics(protocol) if has_unnamed else [None]
            trials = [self._blank_trial(explanation, one) for one in meanings]
            if refusal(self.evaluator.dataset, protocol):
                trials = []
            self.tried[explanation] = [
                one for one in trials if all(self._question(one, c) for c in self._indices)
            ]
        return self.tried[explanation]

    def _question(self, trial: Trial, column: Column) -> Question | None:
        """Work out what a trial must compute for one claimed metric; ``None`` if it lacks it."""
        metric = column[0] or trial.main_metric or ""
        return questions.question(trial.variant, metric, self.evaluation, column[1])

    def _advance(self, trials: list[Trial]) -> None:
        """Compute each trial's values for its next cheapest set of claims, and compare them."""
        asked = [
            (trial, column, question)
            for trial in trials
            for column in self._rounds[trial.rounds]
            if (question := self._question(trial, column))
        ]
        answers = self.evaluator.measure([question for _, _, question in asked])
        for (trial, column, _), answer in zip(asked, answers, strict=True):
            # pycocotools prints -1 for a max detections that is not one of its own.
            is_undefined = column[1] not in (None, *trial.explanation.base.caps)
            self._compare(trial, column, ClassValues({}) if is_undefined else answer)
        for trial in trials:
            trial.rounds += 1

    def _compare(self, trial: Trial, column: Column, answer: ClassValues) -> None:
        """Record in a trial its value for each claim of one metric, and whether that fits.

        Where tools give a number two meanings, such as a class's count of images, either may fit.
        """
        metric, noise = column[0] or trial.main_metric or "", trial.noise
        for index in self._indices[column]:
            claim = self.claims[index]
            value = answer.values.get(claim.class_name)
            how = fit(claim, value, noise)
            other = answer.other_meaning.get(claim.class_name)
            if how is None and other is not None and (how := fit(claim, other, noise)):
                value = other
            trial.readings[index] = Reading(metric, value, how)
            trial.errors[index] = 0 if how else excess(claim, value)


def _cost(metric: str | None) -> int:
    """Rank a claimed metric from 0 to 3 by how much work it takes to compute.

    Counts, AP50 and an unspecified mAP are 0. P, R, F1 and other metrics at one IoU threshold are
    1. Means over thresholds are 2, or 3 in an area range. The cheapest claims are computed first,
    so that most explanations are dropped before the costly ones.
    """
    if metric in (None, *COUNTS, "AP50"):
        return 0
    assert metric is not None
    if metric in (*RATIOS, "AP75") or "@" in metric:
        return 1
    return 3 if metric[-1] in "sml" else 2
