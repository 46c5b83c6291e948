"""Running independent jobs on several cores.

The workers are threads. NumPy lets go of the interpreter while it works on large arrays, and
threads share the data and the caches, start alike on every platform, and cannot be orphaned.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from refmap.exceptions import InputError
from refmap.kernel.evaluate import Progress

Item = TypeVar("Item")
Output = TypeVar("Output")

MOST_BY_DEFAULT = 8  # each worker takes memory
SECONDS_ALONE = 0.05  # quicker items are mostly Python, at which threads only take turns


def parallel_map(
    function: Callable[[Item], Output],
    items: Sequence[Item],
    *,
    jobs: int | None = None,
    progress: Progress = lambda done, steps: None,
) -> list[Output]:
    """The function's outputs, in order. By default each core has a worker."""
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs is {jobs}, but must be 1 or more")
    workers = jobs or min(_cores(), MOST_BY_DEFAULT)
    outputs: list[Output] = []
    started = time.monotonic()
    for item in items:
        if workers > 1 and time.monotonic() - started >= SECONDS_ALONE * (len(outputs) + 1):
            break
        outputs.append(function(item))
        progress(len(outputs), len(items))
    pool = ThreadPoolExecutor(workers)
    try:
        for output in pool.map(function, items[len(outputs) :]):
            outputs.append(output)
            progress(len(outputs), len(items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C does not wait for a long item
    return outputs


def with_a_helper(function: Callable[[Item], Output], items: Sequence[Item]) -> Iterator[Output]:
    """As ``map``, with every other item on a second thread. More would cost more memory."""
    if _cores() == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(1)
    try:
        helped = pool.map(function, items[1::2])
        for place, item in enumerate(items):
            yield next(helped) if place % 2 else function(item)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _cores() -> int:
    """The cores that this process may use, which in a container can be fewer than there are."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
