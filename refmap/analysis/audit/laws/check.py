"""The test of printed numbers against every law that applies to them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from refmap.analysis.audit.claimed import left_out, read_claim
from refmap.analysis.audit.laws import of_claims, of_truth
from refmap.analysis.audit.laws.law import VERDICTS, Claims, Law, Verdict
from refmap.analysis.audit.other_files import with_classes_of
from refmap.formats.logs.claims import PrintedEvaluation
from refmap.kernel.dataset import Dataset, Notice


def check_laws(evaluation: PrintedEvaluation, truth: Dataset | None = None) -> list[Law]:
    """Test printed numbers against the relations that any true evaluation satisfies, worst first.

    An example is that recall does not fall with more detections. ``truth`` adds the tests against
    the ground truth's counts.
    """
    claims = {(claim.metric, claim.class_name): claim for claim in evaluation.claims}
    laws = [
        *of_claims.in_range(claims),
        *of_claims.class_mean(claims, evaluation, truth),
        *of_claims.over_thresholds(claims, evaluation),
        *of_claims.ap_against_recall(claims, evaluation),
        *of_claims.rising_with_max_detections(claims),
        *of_claims.undefined_together(claims),
        *of_claims.counts_add_up(claims),
    ]
    if truth is not None:
        laws += of_truth.counts_against_truth(evaluation, truth)
        # The sizes, the ten thresholds and the crowds are COCO's, and keypoints have other rules.
        if evaluation.tool != "lvis" and evaluation.task != "keypoints" and not _is_lvis(claims):
            laws += [
                *of_truth.recall_on_its_grid(claims, truth),
                *of_truth.undefined_sizes(claims, truth),
            ]
    return sorted(laws, key=lambda one: -VERDICTS.index(one.verdict))


def worst(laws: list[Law]) -> Verdict:
    """Return the worst verdict of these tests, which is "consistent" if none failed."""
    return max((one.verdict for one in laws), key=VERDICTS.index, default="consistent")


def verdict_on(laws: list[Law]) -> Verdict | Literal["untested"]:
    """Return the verdict on an evaluation, which is "untested" if no law applied to it."""
    return worst(laws) if laws else "untested"


def _is_lvis(claims: Claims) -> bool:
    """Return whether the claims have LVIS's AP of rare, common or frequent classes.

    The laws that assume COCO's rules are then left out.
    """
    return any((f"AP{name}", None) in claims for name in "rcf")


class Checked(NamedTuple):
    """A log's evaluations, each with its tests. The worst come first, and then the latest."""

    evaluations: list[tuple[PrintedEvaluation, list[Law]]]
    truth: Dataset | None
    notices: list[Notice]

    @property
    def verdict(self) -> Verdict | Literal["untested"]:
        """Return the verdict on the worst evaluation, or "untested" if no law applied to any."""
        return verdict_on(self.evaluations[0][1])


def check_log(claim: str | Sequence[str], metric: str | None, truth: Dataset | None) -> Checked:
    """Test each evaluation in a log, or some typed numbers, for impossible combinations.

    No detections are needed. The worst evaluation comes first.
    """
    evaluations = read_claim(claim, metric, truth.classes if truth else None)
    notices, checked = [*(truth.notices if truth else ()), *left_out(evaluations)], []
    for one in reversed(evaluations):
        if truth is not None:
            one, joined = with_classes_of(one, truth)
            notices += joined
        checked.append((one, check_laws(one, truth)))
    checked.sort(key=lambda pair: (-VERDICTS.index(worst(pair[1])), not pair[1]))
    return Checked(checked, truth, list(dict.fromkeys(notices)))
