"""One dataset under every protocol, or under two with the gap between them explained."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, overload

from refmap.analysis.gap import Gap, as_float, split_gap
from refmap.analysis.variants import at_threshold_of, contenders, fixed_conventions
from refmap.analysis.workers import parallel_map
from refmap.kernel.dataset import Dataset, InputError
from refmap.kernel.evaluate import Progress, chosen_metrics, evaluate, in_scope
from refmap.kernel.protocol import Protocol
from refmap.lookup import ProtocolLike, named


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One metric under every protocol. ``undefined`` gives the reason for each ``None``."""

    metric: str
    values: dict[str, float | None]
    undefined: dict[str, str]
    protocols: dict[str, Protocol] = field(repr=False)  # as they were run
    conventions: dict[str, Any]  # those that were set in every protocol

    @property
    def spread(self) -> float | None:
        """The highest value less the lowest."""
        defined = [value for value in self.values.values() if value is not None]
        return max(defined) - min(defined) if defined else None


@overload
def compare(
    dataset: Dataset,
    *,
    protocol: ProtocolLike = ...,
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
    protocol: ProtocolLike = "coco",
    metric: str | None = None,
    iou: float | None = None,
    conventions: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    progress: Progress = lambda done, steps: None,
) -> Comparison | Gap:
    """Every named protocol's number, or the gap from one protocol to another by convention.

    ``metric`` is AP50 by default, or AP where ``iou`` sets the threshold. For AP50 and AP75, a
    protocol with one threshold is run at that one. ``conventions`` are set in every protocol,
    and ``protocol`` adds one of your own to the list.
    """
    if (from_protocol is None) != (to_protocol is None):
        raise InputError("a gap has two ends; give both --from and --to, or neither")
    fixed = fixed_conventions(conventions, iou)
    metric = metric or ("AP" if "thresholds" in fixed else "AP50")

    def ready(candidate: Protocol) -> Protocol:
        candidate = replace(candidate, **fixed)
        return candidate if "thresholds" in fixed else at_threshold_of(metric, candidate)

    if from_protocol is None or to_protocol is None:
        listed = {name: ready(candidate) for name, candidate in contenders(protocol).items()}
        return _every_protocol(dataset, listed, metric, fixed, jobs, progress)
    start, end = ((name, ready(side)) for name, side in map(named, (from_protocol, to_protocol)))
    for name, side in (start, end):
        try:
            in_scope(dataset, side)
            chosen_metrics(side, [metric])
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return split_gap(dataset, start, end, metric, fixed, jobs, progress)


def _every_protocol(
    dataset: Dataset,
    listed: dict[str, Protocol],
    metric: str,
    fixed: dict[str, Any],
    jobs: int | None,
    progress: Progress,
) -> Comparison:
    def score(protocol: Protocol) -> float | str | InputError:
        """The value, or the reason that it is undefined, or why the protocol does not apply."""
        try:
            result = evaluate(dataset, protocol, only=[metric])
        except InputError as error:
            return error
        value = as_float(result.metrics[metric])
        return result.undefined[metric] if value is None else value

    scores = parallel_map(score, list(listed.values()), jobs=jobs, progress=progress)
    answers = dict(zip(listed, scores, strict=True))
    if all(isinstance(answer, InputError) for answer in scores):
        raise InputError(str(answers["coco"]))
    return Comparison(
        metric=metric,
        values={name: a if isinstance(a, float) else None for name, a in answers.items()},
        undefined={name: str(a) for name, a in answers.items() if not isinstance(a, float)},
        protocols=listed,
        conventions=fixed,
    )
