"""The HTML report, from Python."""

import os

from refmap.analysis.arguments import dataset_and_protocol
from refmap.analysis.diff.diff import RESAMPLES, diff
from refmap.analysis.diff.results import Diff
from refmap.conventions import Protocol, conventions_of
from refmap.exceptions import InputError
from refmap.formats.discovery.slices import SliceKey
from refmap.formats.output import writable, write_whole
from refmap.kernel.dataset import Dataset
from refmap.kernel.evaluate import Result
from refmap.lookup import ProtocolLike, differences
from refmap.report.page.analyses import analyse, other_protocols
from refmap.report.page.render import render_diff, render_page
from refmap.spelling import option


def html_report(
    data: Dataset | Result | Diff,
    protocol: ProtocolLike | None = None,
    *,
    against: Dataset | Result | None = None,
    path: str | os.PathLike[str] | None = None,
    iou: float | None = None,
    metric: str | None = None,
    slice: SliceKey | None = None,
    resamples: int | None = None,
    pictures: bool = True,
    jobs: int | None = None,
) -> str:
    """Return the HTML page of ``refmap report``, for one model or for a comparison of two.

    :param data: a dataset, a result of :func:`evaluate`, or a comparison from :func:`diff`.
    :param protocol: as in :func:`evaluate`. A result already has a protocol, so it needs none.
    :param iou: an IoU threshold to use in place of the protocol's thresholds.
    :param against: a second model on the same ground truth. It is B, and ``data`` is A.
    :param path: also write the page to this file, as UTF-8.
    :param metric: the main metric of a comparison, by default AP.
    :param slice: also score subsets of the images, as :func:`evaluate_slices` makes them.
    :param resamples: how many resamples, or swaps of two models, the intervals rest on.
    :param pictures: put small copies of the image files on the page, where they were found.

    >>> import refmap
    >>> truth = [{"boxes": [[0, 0, 10, 10]], "labels": ["cat"]}] * 10
    >>> wrong = [{"boxes": [[50, 50, 60, 60]], "labels": ["cat"], "scores": [0.9]}] * 10
    >>> right = [{"boxes": [[0, 0, 10, 10]], "labels": ["cat"], "scores": [0.9]}] * 10
    >>> old, new = refmap.from_arrays(truth, wrong), refmap.from_arrays(truth, right)
    >>> "B is better than A" in html_report(old, against=new)
    True
    """
    if path is not None:
        check_page_path(path)
    if isinstance(data, Diff):
        remedy = "the comparison is made already; give it to refmap.diff"
        _refuse({"protocol": protocol, "against": against, "iou": iou, "metric": metric}, remedy)
        _refuse({"slice": slice, "resamples": resamples}, remedy)
        page = render_diff(data, None, pictures=pictures)
    elif against is not None:
        _refuse_protocol_for_result(data, protocol, iou)
        _refuse_protocol_for_result(against, protocol, iou)
        found = diff(
            data,
            against,
            protocol,
            metric=metric or "AP",
            iou=iou,
            slice=slice,
            resamples=RESAMPLES if resamples is None else resamples,
            jobs=jobs,
        )
        page = render_diff(found, None, pictures=pictures)
    else:
        require_no_metric(metric)
        _refuse_protocol_for_result(data, protocol, iou)
        dataset, chosen = dataset_and_protocol(data, protocol, iou)
        analysed = analyse(dataset, chosen, slice=slice, resamples=resamples, jobs=jobs)
        # Other protocols need the data as it was read, not after this one's steps on the input.
        steps = differences(Protocol(), chosen.protocol).keys() & set(conventions_of("input"))
        is_altered = isinstance(data, Result) and bool(steps)
        others = None if is_altered else other_protocols(dataset, chosen, jobs)
        page = render_page(analysed, others, None, pictures=pictures)
    if path is not None:
        write_whole(path, page.encode())
    return page


def check_page_path(path: str | os.PathLike[str]) -> None:
    """Refuse, before the long work, a path that cannot be written or names no HTML file."""
    writable(path)
    if not os.fspath(path).lower().endswith((".html", ".htm")):
        raise InputError(f"{path}: the report is an HTML page; end the name in .html")


def require_no_metric(metric: str | None) -> None:
    """Refuse a main metric for the page of one model, which shows every metric."""
    remedy = f"the page of one model shows every metric; leave it out, or add {option('against')}"
    _refuse({"metric": metric}, remedy)


def _refuse_protocol_for_result(
    data: Dataset | Result, protocol: ProtocolLike | None, iou: float | None
) -> None:
    """Refuse a protocol or an IoU threshold that is given with a result, which has its own."""
    if isinstance(data, Result):
        _refuse({"protocol": protocol, "iou": iou}, "a result has its own; pass the dataset")


def _refuse(options: dict[str, object], remedy: str) -> None:
    """Refuse the first of these options that was given, since it would have no effect."""
    for name, value in options.items():
        if value is not None:
            raise InputError(f"{option(name)} has no effect here: {remedy}")
