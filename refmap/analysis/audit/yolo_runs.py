"""A YOLO run scores in the network's frame, so its saved files are not quite what it scored."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from refmap.analysis.audit.fit import fits_within
from refmap.analysis.audit.laws.check import check_laws, worst
from refmap.analysis.audit.questions import YOLO_TOOLS, release_named
from refmap.analysis.audit.results import EvaluationAudit
from refmap.analysis.audit.trials import Trials, VariantTrial
from refmap.analysis.ultralytics.confusion import confusion_matrix
from refmap.analysis.ultralytics.frame import NETWORK_SIZES, as_scored
from refmap.analysis.ultralytics.releases import Release, releases_of
from refmap.analysis.ultralytics.saved_files import Ranges, ranges
from refmap.analysis.variants.measure import SharedWork
from refmap.analysis.variants.mistake_effects import Setup
from refmap.analysis.variants.variant import Variant, commit
from refmap.formats.logs.claims import COUNTS, PrintedEvaluation
from refmap.kernel.dataset import Dataset

NEAR = 0.15  # no frame moves a number further
ANCHORS = ("AP50", "P", "R", "F1")  # the frame seldom moves these
IN_THE_FRAME = (
    "The labels are where the tool matched them: moved by the rounding of the network's frame at"
    " imgsz={}."
)


class SavedFiles:
    """Second chances for trials of YOLO protocols, with what they share computed once."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._as_scored = cache(lambda one, size: SharedWork(as_scored(dataset, one, size), 1))
        self._ranges = cache(self._ranges_of)

    def reconsider(self, trials: Trials, trial: VariantTrial) -> None:
        """Make the trial fit if the frame explains its misses, or the files cannot give them."""
        if not self._is_candidate(trials, trial):
            return
        frames = list(self._frames(trials, trial))
        for release, size in frames if self._dataset.holds("image_sizes") else ():
            framed = Trials(trials.evaluation, self._as_scored(release, size))
            for other in framed.screen([trial.variant]):
                if other.headline == trial.headline and framed.fits(other):
                    trial.readings, trial.spans = other.readings, other.spans
                    trial.notes = (IN_THE_FRAME.format(size),)
                    return
        # A range is no evidence, so most of what the frame leaves alone must fit as it is.
        anchors = [r.fit for r in trial.readings.values() if r.metric in ANCHORS and r.value]
        if anchors and 2 * sum(map(bool, anchors)) >= len(anchors):
            for release, size in frames[:: max(len(frames) // 6, 1)]:
                if within := self._within(trials, trial, release, size):
                    trial.readings, trial.spans = within.readings, within.spans
                    trial.notes = within.notes
                    return

    def undecided(self, trials: Trials, trial: VariantTrial) -> VariantTrial | None:
        """The trial within the files' ranges, though too little fits exactly to call it a match."""
        if len(trials.claims) == 1 or not self._is_candidate(trials, trial):
            return None
        return self._within(trials, trial, *next(self._frames(trials, trial)))

    def _is_candidate(self, trials: Trials, trial: VariantTrial) -> bool:
        variant, evaluation = trial.variant, trials.evaluation
        of_yolo = evaluation.tool in YOLO_TOOLS and variant.name in trials.suggested
        on_input = not variant.changes and all(m.acts_on == "input" for m in variant.mistakes)
        counts = (r.fit for r in trial.readings.values() if r.metric in COUNTS)
        if not (of_yolo and releases_of(variant.name) and on_input and all(counts)):
            return False
        if not trial.misses or trials.farthest(trial) > NEAR:
            return False
        trials.complete([trial])
        return worst(check_laws(evaluation)) != "impossible"

    def _frames(self, trials: Trials, trial: VariantTrial) -> Iterator[tuple[Release, int]]:
        evaluation = trials.evaluation
        named = release_named(evaluation)
        releases = [named] if named else releases_of(trial.variant.name)
        distinct = {
            (one.rounds_up, one.half_pixel, one.scales_each_axis, one.clips_first): one
            for one in releases
            if evaluation.tool in ("yolo", one.tool)
        }
        sizes = [evaluation.input_size] if evaluation.input_size else NETWORK_SIZES
        for size in sizes if self._dataset.holds("image_sizes") else sizes[:1]:
            yield from ((release, size) for release in distinct.values() or releases[:1])

    def _ranges_of(
        self, variant: Variant, release: Release, size: int, ap50_fits: frozenset[str]
    ) -> Ranges:
        dataset, protocol, _ = commit(variant.mistakes, Setup(self._dataset, variant.protocol))
        return ranges(dataset, protocol, release, size, ap50_fits=ap50_fits)

    def _within(
        self, trials: Trials, trial: VariantTrial, release: Release, size: int
    ) -> VariantTrial | None:
        ap50 = {
            trials.claims[at].class_name: reading.fit
            for at, reading in trial.readings.items()
            if reading.metric == "AP50"
        }
        known = [name for name, fit in ap50.items() if name and fit]
        if list(ap50) == [None] and ap50[None]:
            known = list(self._dataset.classes)
        bounds = self._ranges(trial.variant, release, size, frozenset(known))
        within = replace(trial, readings=dict(trial.readings), spans=dict(trial.spans))
        for at, reading in trial.readings.items():
            if reading.fit is None:
                claim = trials.claims[at]
                row = bounds.per_class.get(claim.class_name, {}) if claim.class_name else None
                span = (bounds.metrics if row is None else row).get(reading.metric)
                if span is None or not fits_within(claim, span, trial.noise):
                    return None
                within.readings[at] = reading._replace(fit="saved-files")
                within.spans[at] = span.low, span.high
        return replace(within, notes=bounds.causes)


def confusion_of(audited: Sequence[EvaluationAudit], dataset: Dataset) -> list[list[int]] | None:
    """The confusion matrix of the YOLO run that a protocol explains, by that release's rules."""
    for one in audited:
        if one.tool in YOLO_TOOLS and one.matches and not one.matches[0].variant.departures:
            named = release_named(PrintedEvaluation(claims=(), tool=one.tool, version=one.version))
            own = [r for r in releases_of(one.matches[0].protocol) if one.tool in ("yolo", r.tool)]
            rules = named or next(iter(own), None)
            if rules and rules.confusion and not one.matches[0].repairs:
                counts: list[list[int]] = confusion_matrix(dataset, rules).counts.tolist()
                return counts
    return None
