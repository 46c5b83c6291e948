"""One dataset under every protocol, or under two with the gap between them explained."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, overload

from refmap.analysis.compare.gap import Gap, split_gap
from refmap.analysis.compare.settings import with_explicit_settings
from refmap.analysis.effects import tie_notices
from refmap.analysis.figures import as_float
from refmap.analysis.variants.variant import at_threshold_of, fixed_conventions
from refmap.analysis.workers import parallel_map
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel.dataset import Dataset, Notice
from refmap.kernel.evaluate import Progress, chosen_metrics, metrics_of
from refmap.lookup import ProtocolLike, applicable, metric_name, named, resolve
from refmap.protocols import COCO, PROTOCOLS, listed_name
from refmap.spelling import option
from refmap.steps import evaluate, in_scope, prepare

BY_TRUE_IOU = " with polygon_overlap=iou"  # the row that shows what ProbIoU adds


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One metric under every protocol. ``undefined`` gives the reason for each ``None``."""

    metric: str
    values: dict[str, float | None]
    undefined: dict[str, str]
    protocols: dict[str, Protocol] = field(repr=False)  # each protocol as it was run
    conventions: dict[str, Any]  # the conventions that you set in every protocol
    notices: tuple[Notice, ...] = ()
    # only protocols that score this shape are compared, since mask AP is not box AP
    shape: str = "box"

    @property
    def comparable(self) -> dict[str, float]:
        """The values that are defined, of the protocols that score ``shape``."""
        of_shape = (name for name in self.values if self.protocols[name].shape == self.shape)
        return {name: value for name in of_shape if (value := self.values[name]) is not None}

    @property
    def spread(self) -> float | None:
        """The highest of the comparable values minus the lowest."""
        values = self.comparable.values()
        return max(values) - min(values) if values else None


@overload
def compare(
    dataset: Dataset,
    *,
    protocol: ProtocolLike | None = ...,
    metric: str | None = ...,
    iou: float | None = ...,
    conventions: Mapping[str, Any] | None = ...,
    jobs: int | None = ...,
    progress: Progress = ...,
) -> Comparison: ...


@overload
def compare(
    dataset: Dataset,
    *,
    from_protocol: ProtocolLike,
    to_protocol: ProtocolLike,
    metric: str | None = ...,
    iou: float | None = ...,
    conventions: Mapping[str, Any] | None = ...,
    jobs: int | None = ...,
    progress: Progress = ...,
) -> Gap: ...


def compare(
    dataset: Dataset,
    *,
    from_protocol: ProtocolLike | None = None,
    to_protocol: ProtocolLike | None = None,
    protocol: ProtocolLike | None = None,
    metric: str | None = None,
    iou: float | None = None,
    conventions: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    progress: Progress = lambda done, steps: None,
) -> Comparison | Gap:
    """Evaluate a dataset under every named protocol, or explain the gap between two protocols.

    With ``from_protocol`` and ``to_protocol``, the result is a ``Gap`` between those two protocols.
    Without them, the result is a ``Comparison`` of all the named protocols. The comparison also
    includes your own ``protocol``. If you give none, it includes the protocol that
    :func:`evaluate` would choose for the files.

    ``metric`` is the metric to compare. The default is AP50. The default becomes AP if you set the
    thresholds, as with ``iou``, or if a protocol that you give lacks the threshold 0.5.

    Some protocols, such as VOC's, have only one threshold. To give AP50 or AP75, such a protocol is
    run with that threshold set to 0.5 or 0.75.

    ``conventions`` maps the names of conventions to values, which are set in every protocol.

    One of two objects is found. COCO has precision 1 at 51 of its 101 recalls, and VOC 2007 at 6 of
    its 11:

    >>> import refmap
    >>> truth = {"boxes": [[0, 0, 10, 10], [20, 0, 30, 10]], "labels": [0, 0]}
    >>> found = {"boxes": [[0, 0, 10, 10]], "labels": [0], "scores": [0.9]}
    >>> dataset = refmap.from_arrays([truth], [found])
    >>> gap = refmap.compare(dataset, from_protocol="coco", to_protocol="voc2007")
    >>> gap.largest.convention, round(gap.gap, 4)
    ('integration', 0.0405)
    """
    ends = option("from_protocol"), option("to_protocol")
    if (from_protocol is None) != (to_protocol is None):
        raise InputError(f"a gap has two ends; give both {' and '.join(ends)}, or neither")
    if from_protocol is not None and protocol is not None:
        raise InputError(
            f"{option('protocol')} adds to the list, not to a gap; name it with {' or '.join(ends)}"
        )
    fixed = fixed_conventions(conventions, iou)
    own_name, own = _own_protocol(dataset, protocol)
    given = [*(named(one)[1] for one in (from_protocol, to_protocol) if one is not None), own]
    at_a_half = "thresholds" not in fixed and all(0.5 in one.thresholds for one in given)
    metric = _resolve_metric(metric, given) if metric else "AP50" if at_a_half else "AP"

    def ready(candidate: Protocol) -> Protocol:
        """Give a protocol the caller's conventions, and the IoU threshold of the metric."""
        candidate = replace(candidate, **fixed)
        return candidate if "thresholds" in fixed else at_threshold_of(metric, candidate)

    if from_protocol is None or to_protocol is None:
        listed = {name: ready(one) for name, one in (applicable(dataset) | {own_name: own}).items()}
        shape = str(fixed.get("shape", own.shape))
        # The bounding boxes of shapes are not what the detector gave.
        boxes = shape == "box" or dataset.detections.box_stated
        by_shape = sorted(listed.items(), key=lambda item: item[1].shape != shape)
        listed = {name: one for name, one in by_shape if boxes or one.shape != "box"}
        for name, one in list(listed.items()):
            if one.polygon_overlap == "probiou" and "polygon_overlap" not in fixed:
                listed[name + BY_TRUE_IOU] = replace(one, polygon_overlap="iou")
        found = _every_protocol(dataset, listed, metric, fixed, jobs, progress)
        defined = {name: listed[name] for name in listed if name not in found.undefined}
        return replace(
            found,
            notices=_notices(dataset, defined, metric),
            shape=shape,
        )
    start, end = ((name, ready(one)) for name, one in map(named, (from_protocol, to_protocol)))
    dataset, first, last = with_explicit_settings(dataset, start[1], end[1])
    if first.sigmas == last.sigmas != start[1].sigmas:
        fixed = {**fixed, "sigmas": first.sigmas}
    start, end = (start[0], first), (end[0], last)
    for name, one in (start, end):
        try:
            in_scope(dataset, one)
            chosen_metrics(one, [metric])
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    gap = split_gap(dataset, start, end, metric, fixed, jobs, progress)
    return replace(gap, notices=_notices(dataset, dict([start, end]), metric))


def _resolve_metric(typed: str, given: list[Protocol]) -> str:
    """Return the typed metric if a protocol that is ``given`` has it, or else COCO's name for it.

    So a spelling such as ``mAP@0.5`` becomes ``AP50``.
    """
    return typed if any(typed in metrics_of(one) for one in given) else metric_name(typed, COCO)


def _own_protocol(dataset: Dataset, protocol: ProtocolLike | None) -> tuple[str, Protocol]:
    """Return the name and the protocol that the caller gave, or else those that the files call for.

    If the files do not decide, it is COCO.
    """
    if protocol is not None:
        return named(protocol)
    with suppress(InputError):  # files that leave the default open can still be compared
        return resolve(None, dataset)[:2]
    return named("coco")


def _notices(dataset: Dataset, compared: dict[str, Protocol], metric: str) -> tuple[Notice, ...]:
    """Collect the notices about the input, and those that only some compared protocols cause.

    Of the latter there is one of each kind: what a protocol's steps did to the input, and whether a
    tool with an unstable sort has no fixed answer here.
    """
    caused: dict[str, Notice] = {}
    for name, protocol in compared.items():
        found = [one for one in prepare(dataset, protocol)[0].notices if one not in dataset.notices]
        for notice in found:
            caused.setdefault(notice.code, replace(notice, message=f"{name}: {notice.message}"))
    tools = ((name, listed_name(name)) for name in compared)
    for name in [name for name, tool in tools if tool and PROTOCOLS[tool].unstable_sort][:1]:
        for notice in tie_notices(evaluate(dataset, compared[name], only=[metric])):
            caused[notice.code] = replace(notice, message=f"Under {name}, {notice.message}")
    return (*dataset.notices, *caused.values())


def _every_protocol(
    dataset: Dataset,
    listed: dict[str, Protocol],
    metric: str,
    fixed: dict[str, Any],
    jobs: int | None,
    progress: Progress,
) -> Comparison:
    """Evaluate one metric under each listed protocol, and refuse only if none of them applies.

    ``fixed`` has the conventions that the user set. They are in the protocols already, and are only
    recorded here.
    """

    def score(protocol: Protocol) -> float | str | InputError:
        """Return the metric under a protocol, or why it is undefined, or the refusal."""
        try:
            result = evaluate(dataset, protocol, only=[metric])
        except InputError as error:
            return error
        value = as_float(result.metrics[metric])
        return result.undefined[metric] if value is None else value

    scores = parallel_map(score, list(listed.values()), jobs=jobs, progress=progress)
    answers = dict(zip(listed, scores, strict=True))
    if all(isinstance(answer, InputError) for answer in scores):
        raise InputError(str(answers.get("coco", scores[0])))
    return Comparison(
        metric=metric,
        values={name: a if isinstance(a, float) else None for name, a in answers.items()},
        undefined={name: str(a) for name, a in answers.items() if not isinstance(a, float)},
        protocols=listed,
        conventions=fixed,
    )
