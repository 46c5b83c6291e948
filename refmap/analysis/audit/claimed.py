"""From what the user gave as the claim to the evaluations that the files can answer."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from refmap.exceptions import InputError
from refmap.formats.logs.claims import PrintedEvaluation
from refmap.formats.logs.read import KNOWN_TOOLS, read_log
from refmap.formats.logs.typed import is_typed, read_name, read_typed
from refmap.kernel.dataset import Dataset, Notice
from refmap.spelling import option

SHAPES = {"box": "boxes", "mask": "masks", "keypoints": "keypoints"}
BY_SIZE = ("APs", "APm", "APl", "ARs", "ARm", "ARl")


def read_claim(
    claim: str | Sequence[str], metric: str | None, classes: Collection[str] | None
) -> list[PrintedEvaluation]:
    """Read typed numbers, or one log. Of a log, ``metric`` keeps that metric's claims alone."""
    if not isinstance(claim, str | list | tuple) or not all(isinstance(t, str) for t in claim):
        raise InputError(
            f"the claim {claim!r} is not text, so its digits are not known; give it as it was"
            ' printed, such as "72.20" or ["AP=50.5", "AP50=69.7"]'
        )
    texts = [claim] if isinstance(claim, str) else list(claim)
    logs = [_read_if_log(text, classes) for text in texts]
    if not any(logs):
        if any("\n" in text.strip() for text in texts):
            raise InputError(f"the claim holds no evaluation as it is printed by {KNOWN_TOOLS}")
        return read_typed(texts, metric, classes)
    if len(texts) > 1:
        raise InputError("a log holds whole evaluations; give no other claim with it")
    if metric is None:
        return logs[0]
    name = read_name(metric, ())
    wanted = [name.metric, None] if name.metric in ("AP", "AP50") else [name.metric]
    if name.metric is None:
        wanted += ["AP", "AP50"]
    kept = [
        replace(one, claims=claims, task=one.task or name.task)
        for one in logs[0]
        if name.task is None or one.task in (None, name.task)
        if (claims := tuple(claim for claim in one.claims if claim.metric in wanted))
    ]
    if not kept:
        raise InputError(f"the log has no line for {metric}; leave {option('metric')} out")
    return kept


def _read_if_log(text: str, classes: Collection[str] | None) -> list[PrintedEvaluation]:
    """Parse a text as a log. A short typed claim, such as ``AP=50.5``, gives an empty list.

    One that has a log's own wording, such as ``DetectionBoxes_Precision/mAP``, is read as a log.
    """
    named_by_a_log = any(word in text for word in ("@[ IoU", "Detection", "Pascal", "OpenImages"))
    if is_typed(text) and not named_by_a_log and len(text.split()) < 7:
        return []
    return read_log(text, classes)


def left_out(evaluations: Sequence[PrintedEvaluation]) -> Iterator[Notice]:
    """Give a notice for each thing that a log printed and that is not audited."""
    for sentence in dict.fromkeys(text for one in evaluations for text in one.left_out):
        yield Notice("summary-line-left-out", f"Left out of the claims: {sentence}.")


def answerable(
    evaluations: Sequence[PrintedEvaluation], dataset: Dataset
) -> tuple[list[PrintedEvaluation], list[Notice]]:
    """Drop the claims that the files cannot answer, and return the rest with notices.

    Those are claims about masks or keypoints that the files lack, and claims by area where the
    image sizes are unknown. If no evaluation is left, that is an input error.
    """
    lacking = {one.task: one for one in evaluations if not dataset.holds(one.task or "box")}
    kept = [one for one in evaluations if one.task not in lacking]
    notices = []
    for task, one in lacking.items():
        holder = "detections have" if task in dataset.truths.shapes else "ground truth has"
        shapes = SHAPES[task or "box"]
        if not kept or not one.start:
            raise InputError(
                f"the claim is about {shapes}, and the {holder} none; give files with {shapes},"
                " or claim a number of boxes"
            )
        message = f"The log's numbers for {shapes} are passed over, since the {holder} none."
        notices.append(Notice("task-not-in-files", message))
    if not dataset.in_pixels:
        unsized = [
            replace(one, claims=tuple(c for c in one.claims if c.metric not in BY_SIZE))
            for one in kept
        ]
        if unsized != kept and all(one.claims for one in unsized):
            message = f"The claims by area are left out; they need {option('image_sizes')}."
            return unsized, [*notices, Notice("sizes-unknown", message)]
    return kept, notices
