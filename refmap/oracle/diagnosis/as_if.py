"""What an evaluator does to a scene: one change after which the specification answers as it."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from refmap.analysis.variants.variant import Variant
from refmap.conventions import is_mean_over_classes
from refmap.oracle.comparison import MetricComparison, mean_of
from refmap.oracle.diagnosis.diagnosis import Diagnosis
from refmap.oracle.scenes.edits.boxes import with_distant_box
from refmap.oracle.scenes.edits.table import Edit, edits_of, edits_of_single_rows, rows_that_matter
from refmap.oracle.scenes.overlaps import is_movable
from refmap.oracle.scenes.scene import Scene
from refmap.oracle.scenes.shapes import is_valid
from refmap.reference.average import mean
from refmap.reference.coco import read_dataset
from refmap.reference.evaluation import evaluate_dataset, metrics_of, table
from refmap.reference.matching import Decision, Outcome
from refmap.reference.selection import remaining_truths

MOST_BOXES = 1500  # the reference is too slow for a larger scene
MOST_ACCOUNTS = 3  # more than these say nothing
SCORED: tuple[Outcome, ...] = ("true positive", "false positive")
OUTCOMES: tuple[Outcome, ...] = (*SCORED, "absorbed")


class Account(NamedTuple):
    """A change to a scene that explains the evaluator's answer, in words that follow "as if".

    Only a rule that treats every record alike, and that other scenes bear out, has a ``stage``.
    """

    words: str
    stage: str = ""


def accounts(
    diagnosis: Diagnosis, comparison: MetricComparison, scene: Scene, others: Sequence[Scene]
) -> list[Account]:
    """Find the single changes to a scene under which refmap gives the evaluator's answer to it.

    They explain a difference that has no known cause, as in "it answers as if the boxes were
    clipped". A rule for all records that ``others`` of the scenes bear out is preferred to a change
    of one record or of one detection's outcome. Where several fit, a further hit that ranks last
    tells a false positive from a detection that is lost.
    """
    if scene.size() > MOST_BOXES:
        return []
    gives = partial(_edit_explains_answer, diagnosis, comparison)
    edits = [edit for edit in edits_of(scene) if edit.as_if]
    rules = [e for e in edits if e.stage and _is_a_rule(diagnosis, gives, e, scene, others)]
    if rules:
        return [Account(rule.as_if, rule.stage) for rule in rules]
    edits = [*edits_of_single_rows(scene), *(edit for edit in edits if not edit.stage)]
    rows = rows_that_matter(scene)["detections"]

    def fitting(each: Scene) -> list[Account]:
        """List the edits and the changed outcomes that give the evaluator's answer to a scene."""
        edited = [Account(edit.as_if) for edit in edits if gives(each, edit.apply(each))]
        return [*edited, *_outcomes_that_explain(diagnosis, comparison, each, rows)]

    fits = fitting(scene)
    if len(fits) > 1 and is_movable(scene):
        wider = with_distant_box(("annotations", "detections"), scene)
        if diagnosis.differs("", wider):
            fits = [account for account in fitting(wider) if account in fits] or fits
    left_out = [account.words.removesuffix(" were left out") for account in fits]
    return [
        a for a in fits if not ("were ignored" in a.words and a.words.split(",")[0] in left_out)
    ]


def in_words(fits: list[Account], variant: Variant) -> list[str]:
    """Join the changes that explain an answer into one sentence, "it answers as if ...".

    The list is empty if there are none, or too many to mean anything.
    """
    if not 0 < len(fits) <= MOST_ACCOUNTS:
        return []
    words = f"on this scene it answers as if {', or as if '.join(each.words for each in fits)}"
    return [f"{words} (under the protocol with the named causes)" if variant.departures else words]


def _edit_explains_answer(
    diagnosis: Diagnosis, comparison: MetricComparison, scene: Scene, edited: Scene
) -> bool:
    """Return whether refmap, on the edited scene, gives the evaluator's answer to the original.

    refmap follows the conventions and mistakes that were already found in the evaluator.
    """
    variant, actual = diagnosis.variant, comparison.actual(scene)
    if edited.documents == scene.documents or not is_valid(edited, variant.protocol):
        return False
    # One wrong value costs a fraction of them all, and nearly always settles it.
    for names in ([difference.name for difference in diagnosis.unexplained(scene)[:1]], actual):
        for name, value in comparison.expected(variant, edited, names).items():
            is_zero_as_known = value is None and diagnosis.is_zero_for_undefined(scene, name)
            if not (is_zero_as_known or comparison.same(value, actual[name])):
                return False
    return True


def _is_a_rule(
    diagnosis: Diagnosis,
    gives: Callable[[Scene, Scene], bool],
    edit: Edit,
    scene: Scene,
    others: Sequence[Scene],
) -> bool:
    """Return whether an edit, such as rounding the scores, is something the evaluator always does.

    The edit must explain its answer to this scene, and to nearly all of the first dozen ``others``
    that can tell.
    """

    def fits(each: Scene) -> bool | None:
        """Return whether the edit explains a scene's answer; ``None`` if the scene cannot tell."""
        edited = edit.apply(each) if is_movable(each) else each
        if edited.documents == each.documents or not is_valid(edited, diagnosis.variant.protocol):
            return False if diagnosis.unexplained(each) else None
        return gives(each, edited)

    if not fits(scene):
        return False
    verdicts = list(itertools.islice((v for v in map(fits, others) if v is not None), 12))
    return sum(verdicts) > max(0.85 * len(verdicts), 2)


def _outcomes_that_explain(
    diagnosis: Diagnosis, comparison: MetricComparison, scene: Scene, rows: list[int]
) -> Iterator[Account]:
    """Yield each change of one detection's outcome that gives the evaluator's metrics on a scene.

    An example is "detection 2, a true positive, were ignored". Only ``rows`` are tried. Nothing is
    yielded if the protocol has mistakes or takes no mean over classes.
    """
    variant, actual = diagnosis.variant, comparison.actual(scene)
    wrong = [difference.name for difference in diagnosis.unexplained(scene)]
    names = [
        n for n in dict.fromkeys([*wrong, *actual]) if not diagnosis.is_zero_for_undefined(scene, n)
    ]
    means, protocol = [name for name in names if name == mean_of(name)], variant.protocol
    if variant.mistakes or protocol.mistakes or not is_mean_over_classes(protocol):
        return
    if not set(means) & set(wrong) or not set(means) <= set(metrics_of(protocol)):
        return
    told = set()
    for key, account, value in _other_outcomes(variant, scene, rows):
        if key not in told and all(comparison.same(value(name), actual[name]) for name in means):
            told.add(key)
            yield account


def _other_outcomes(
    variant: Variant, scene: Scene, rows: list[int]
) -> Iterator[tuple[object, Account, Callable[[str], float | None]]]:
    """Yield each way to change one detection's outcome between TP, FP and ignored.

    The change applies in all area ranges or in one, and at all the IoU thresholds that have the old
    outcome or at the lowest or highest of them. Each item has a key for removing repeats, the
    change in words, and a function that computes a metric by name after it.
    """
    protocol = variant.protocol
    dataset = read_dataset(*scene.declared(), protocol)
    if protocol.class_agnostic or len(protocol.thresholds) > 20:
        return
    right, metrics = evaluate_dataset(dataset, protocol), metrics_of(protocol)
    counted = replace(dataset, truths=remaining_truths(dataset, protocol))
    in_rank = {cell: {d: made[d] for d in right.ranked} for cell, made in right.decisions.items()}

    def value(row: int, cells: list[object], new: Outcome, name: str) -> float | None:
        """Compute a metric with one detection's outcome replaced in some ranges and thresholds."""
        change = {dataset.detections[row]: Decision(None, new)}
        decisions = {c: made | change if c in cells else made for c, made in in_rank.items()}
        try:
            values = table(
                metrics[name], counted, decisions, right.ranks_in_image, protocol
            ).values()
        except ZeroDivisionError:  # a recall above 1
            return math.nan
        result = mean(mean(by_threshold.values()) for by_threshold in values)
        return None if result is None else float(result)

    for row, sizes in itertools.product(rows, [None, *protocol.size_ranges]):
        outcomes = {
            cell: made[dataset.detections[row]].outcome
            for cell, made in in_rank.items()
            if sizes in (None, cell[0])
        }
        for old in dict.fromkeys(outcomes.values()):
            own = sorted({at for (_, at), outcome in outcomes.items() if outcome == old})
            ends = [part for n in range(1, len(own)) for part in (own[:n], own[n:])]
            others = [new for new in OUTCOMES if new != old and (old in SCORED or new in SCORED)]
            for new, some in itertools.product(others, [own, *(ends if len(rows) <= 3 else ())]):
                cells: list[object] = [c for c in outcomes if outcomes[c] == old and c[1] in some]
                span = " to ".join(dict.fromkeys(f"{some[n]:g}" for n in (0, -1)))
                where = f" at IoU {span}" if len(some) < len(protocol.thresholds) else ""
                where += f" in the size range {sizes.name}" if sizes else ""
                before, after = _outcome_in_words(old), _outcome_in_words(new, "ignored")
                words = f"detection {row + 1}, {before}, were {after}{where}"
                yield (row, old, new), Account(words), partial(value, row, cells, new)


def _outcome_in_words(outcome: Outcome, ignored: str = "matched to ignored ground truth") -> str:
    """Name a detection's outcome, in words that can follow "were"."""
    others = {"absorbed": ignored, "out of range": "unmatched and outside a size range"}
    return f"a {outcome}" if outcome in SCORED else others.get(outcome, outcome)
