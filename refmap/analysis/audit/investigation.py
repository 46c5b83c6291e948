"""The search for one evaluation's explanation, from the named protocols on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from refmap.analysis.audit import questions
from refmap.analysis.audit.chance import STRONG, chance
from refmap.analysis.audit.deeper.numbers import cut_off_interval
from refmap.analysis.audit.deeper.steps import STEPS
from refmap.analysis.audit.laws.check import check_laws, worst
from refmap.analysis.audit.results import AuditMatch, EvaluationAudit
from refmap.analysis.audit.search import SearchPlan, is_slight
from refmap.analysis.audit.trials import Trials, VariantTrial
from refmap.analysis.audit.yolo_runs import SavedFiles
from refmap.analysis.diagnose.diagnose import Cause
from refmap.analysis.variants.measure import SharedWork
from refmap.formats.logs.claims import COUNTS, RATIOS, PrintedEvaluation

SLIGHT = 0.05
NEAREST_GROUPS = 3
NEAREST_COMPLETED = 8
FIRST_LINE = (
    "pycocotools gives its first line, AP, at maxDets=100 whatever the other lines have, and -1 if"
    " 100 is none of the caps."
)
DETECTRON2S_SIZES = (
    "Detectron2 and MMDetection drop each result's box before they score masks, so its size is"
    " that of the mask. That is their convention, and no mistake."
)


class Investigation:
    """One evaluation among ``siblings`` of its kind in a log, and how far the search has gone."""

    def __init__(
        self,
        evaluation: PrintedEvaluation,
        plan: SearchPlan,
        work: SharedWork,
        saved_files: SavedFiles,
        siblings: int = 1,
    ) -> None:
        self.evaluation, self.plan, self.siblings = evaluation, plan, siblings
        self.trials, self._saved_files = Trials(evaluation, work), saved_files
        self.matches: list[VariantTrial] = []
        self.leads: list[VariantTrial] = []  # they fit, but so would too many invented claims
        self.repair: Cause | None = None  # what was undone in the files first
        self.not_searched = dict(plan.left_out)
        self.plain = self.trials.screen(plan.protocols)
        self._accept(self.plain)
        if not self.is_settled:
            missing = [trial for trial in self.plain if trial.misses]
            for trial in missing:
                saved_files.reconsider(self.trials, trial)
            self._accept(missing)

    @property
    def is_settled(self) -> bool:
        """A named protocol gives so many numbers that no change or mistake need be tried."""
        return len(self.trials.claims) > 2 and self.has_strong_match

    @property
    def has_strong_match(self) -> bool:
        return bool(self.matches) and self._chance_of(self.matches[0]) <= STRONG

    @property
    def remoteness(self) -> tuple[int, float]:
        """Lower where some trial came nearer."""
        tried = self.trials.tried.values()
        return min(((-t.passed, self.trials.farthest(t)) for t in tried), default=(0, 0))

    def try_departures(self) -> None:
        """Each protocol with one change or one mistake."""
        trials = self.trials
        near = {one.variant.name for one in self.plain if trials.farthest(one) <= SLIGHT}
        departures = self.plan.departures
        if trials.is_large:
            departures = [one for one in departures if one.name in near or not is_slight(one)]
            if len(departures) < len(self.plan.departures):
                reason = f"on so many boxes they are tried only within {SLIGHT} of the claim"
                self.not_searched["ties and last digits"] = reason
        made = trials.screen(departures)
        if not self.matches:
            # Such as crowds that the labels lack: what gets past the first round has a claim.
            stuck = {one.variant.name for one in self.plain if _missed_first(trials, one)}
            for trial in made:
                if trial.variant.name in stuck and not _missed_first(trials, trial):
                    self._saved_files.reconsider(trials, trial)
        self._accept(made)
        if self.matches:
            cut_off_interval(trials, self.matches[0])

    def try_deeper(self) -> None:
        """Fitted numbers and pairs, until one fits that would seldom fit by chance."""
        self.trials.complete(self.plain)
        counts_fit = (
            all(r.fit for r in trial.readings.values() if r.metric in ("images", "objects"))
            for trial in self.trials.tried.values()
        )
        # Nothing explains the log of other files, or numbers that contradict each other.
        if not any(counts_fit) or worst(check_laws(self.evaluation)) == "impossible":
            return
        for step in STEPS:
            self._accept(step(self.trials))
            if self.matches:
                cut_off_interval(self.trials, self.matches[0])
                return

    def undecided(self) -> VariantTrial | None:
        """A YOLO protocol whose range over all that the files lose holds every claim."""
        within = (self._saved_files.undecided(self.trials, trial) for trial in self.plain)
        return next(filter(None, within), None)

    def _accept(self, made: Sequence[VariantTrial]) -> None:
        trials = self.trials
        fitting = sorted(
            (t for t in made if trials.fits(t) and trials.is_telling(t)), key=self._rank
        )
        doubtful = [trial for trial in fitting if self._needs_evidence(trial)]
        # Those of one step are equally deep, so the first one's evidence stands for all.
        if doubtful and self._chance_of(doubtful[0]) > STRONG:
            self.leads += doubtful
            fitting = [trial for trial in fitting if trial not in doubtful]
        self.matches = sorted([*self.matches, *fitting], key=self._rank)
        exact = [trial for trial in self.matches if not trial.spans]
        # A range fits many numbers, so it yields to a value that fits on good evidence.
        if exact and exact != self.matches and self._chance_of(exact[0]) <= STRONG:
            first = self.matches[0]
            if first is exact[0] or self._chance_of(first) > STRONG:
                self.matches = exact

    def _needs_evidence(self, trial: VariantTrial) -> bool:
        variant = trial.variant
        is_wide = any(high - low > SLIGHT for low, high in trial.spans.values())
        ranged = trial.spans and (is_wide or variant.departures)
        # Where a protocol may have printed the claim, a lucky fit must not blame a mistake.
        may_be_plain = not self.matches and any(not one.variant.departures for one in self.leads)
        return (
            trial.is_fitted
            or bool(ranged and variant.name not in self.trials.suggested)
            or _depth(trial) > (0 if may_be_plain else 1)
        )

    def _rank(self, trial: VariantTrial) -> tuple[int, ...]:
        """Python's sort is stable: among equals, the standard and then the listed order lead."""
        variant, suggested = trial.variant, self.trials.suggested
        return (
            variant.departures,
            bool(trial.spans),
            suggested.index(variant.name) if variant.name in suggested else len(suggested),
            # A tool differs from another in one convention; two faults are more often slips.
            len(variant.mistakes if variant.departures == 1 else variant.changes),
            any(reading.fit == "truncated" for reading in trial.readings.values()),
        )

    def _telling(self) -> list[VariantTrial]:
        return [one for one in list(self.trials.tried.values()) if self.trials.is_telling(one)]

    def _chance_of(self, first: VariantTrial) -> float:
        """Among the explanations that are as simple as this one."""
        most = first.variant.departures, len(first.variant.mistakes)
        deep = first.is_fitted or _depth(first) > 1
        among = [
            one
            for one in self._telling()
            if deep or (one.variant.departures, len(one.variant.mistakes)) <= most
            if first.spans or not one.spans
        ]
        return self._over_siblings(chance(self.trials, among, first, self.trials.untried))

    def _over_siblings(self, share: float) -> float:
        return share if self.siblings == 1 else 1 - (1 - share) ** self.siblings

    def result(self) -> EvaluationAudit:
        trials, evaluation = self.trials, self.evaluation
        first = next(iter(self.matches or self.leads), None)
        nearest = () if self.matches else self._explained(self._nearest())
        telling = self._telling()
        variants = {trial.variant for trial in trials.tried.values()}
        singles = [one for one in self.plan.departures if one in variants]
        return EvaluationAudit(
            tool=evaluation.tool,
            version=evaluation.version,
            task=evaluation.task,
            line=evaluation.start or None,
            claims=evaluation.claims,
            matches=self._explained(self.matches),
            nearest=tuple(one for one in nearest if one.group <= NEAREST_GROUPS),
            standard=self.plan.protocols[0].name,
            standard_values=dict(self._standard_values()),
            conventions=dict(evaluation.conventions),
            searched={
                "protocols": sum(not variant.departures for variant in variants),
                "changes": sum(bool(variant.changes) for variant in singles),
                "mistakes": sum(bool(variant.mistakes) for variant in singles),
                "pairs": sum(one.departures == 2 for one in variants.difference(singles)),
                "fitted": trials.fitted,
            },
            not_searched=self.not_searched,
            tried=len({trial.signature for trial in telling}),
            chance=self._over_siblings(chance(trials, telling, first, trials.untried)),
            chance_as_simple=self._chance_of(first) if first and self.matches else None,
        )

    def _standard_values(self) -> Iterator[tuple[str, float | None]]:
        standard = self.plan.protocols[0]
        for claim in self.evaluation.claims:
            overall = claim.class_name is None and claim.cap in (None, *standard.base.caps)
            if overall and claim.metric not in (*COUNTS, *RATIOS):
                for name in [claim.metric] if claim.metric else questions.headlines(standard.base):
                    if asked := questions.question(standard, name, claim.cap, self.evaluation):
                        yield name, self.trials.work.measure([asked])[0].point.get(None)

    def _nearest(self) -> list[VariantTrial]:
        trials = self.trials
        telling = sorted(self._telling(), key=lambda one: (-one.passed, trials.farthest(one)))
        if len(trials.claims) <= 2:  # some pair lands near any one number
            telling = [one for one in telling if _depth(one) < 2]
        kept = list(dict.fromkeys(one.signature for one in telling))[:NEAREST_COMPLETED]
        near = [*self.leads, *self.plain, *(one for one in telling if one.signature in kept)]
        trials.complete(near)
        near = sorted(filter(trials.is_telling, dict.fromkeys(near)), key=self._rank)
        if len(trials.claims) <= 2:
            return sorted(near, key=lambda one: (one.misses, round(trials.farthest(one), 12)))
        # A departure that gains one number of many has most likely gained it by chance, and so
        # has any variant that misses most.
        far = len(trials.claims) // 2 + 1
        return sorted(
            near, key=lambda one: one.misses and min(one.misses + one.variant.departures, far)
        )

    def _explained(self, trials: Sequence[VariantTrial]) -> tuple[AuditMatch, ...]:
        """Those that give the same for every claim share a group, and groups count from 1."""
        groups: dict[tuple[float | None, ...], int] = {}
        return tuple(
            replace(self._explanation(one), group=groups.setdefault(one.signature, len(groups) + 1))
            for one in trials
        )

    def _explanation(self, trial: VariantTrial) -> AuditMatch:
        by_mask = ("detection_size", "shape") in trial.variant.changes
        return AuditMatch(
            trial.variant,
            tuple(trial.readings[at] for at in sorted(trial.readings)),
            claims=self.evaluation.claims,
            ranges=trial.spans,
            fitted={trial.interval[0]: trial.interval[1:]} if trial.interval else {},
            repairs=tuple(self.repair.cause.split("+")) if self.repair else (),
            notes=(
                *([self.repair.summary] if self.repair else []),
                *trial.notes,
                *[DETECTRON2S_SIZES] * by_mask,
                *[FIRST_LINE] * any(claim.cap for claim in self.evaluation.claims),
            ),
        )


def _depth(trial: VariantTrial) -> int:
    """pycocotools' two faults with ids are one explanation."""
    of_ids = [one for one in trial.variant.mistakes if "annotation-id" in one.name]
    return trial.variant.departures - (len(of_ids) == 2)


def _missed_first(trials: Trials, trial: VariantTrial) -> bool:
    first = {metric for metric, _ in trials.rounds[0]}
    return any(not one.fit and one.metric in first for one in trial.readings.values())
