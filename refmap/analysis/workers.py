"""Running independent jobs on several cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from refmap.kernel.dataset import InputError
from refmap.kernel.evaluate import Progress

Item = TypeVar("Item")
Answer = TypeVar("Answer")

MOST_BY_DEFAULT = 8  # more threads than this mostly wait for the interpreter, and each takes memory


def parallel_map(
    function: Callable[[Item], Answer],
    items: Sequence[Item],
    *,
    jobs: int | None = None,
    progress: Progress = lambda done, steps: None,
) -> list[Answer]:
    """The function's answers, in the order of the items. By default each core has a worker.

    Workers are threads: NumPy lets them run together, they share the data, and a caller needs no
    ``__main__`` guard. An error or Ctrl-C waits only for the items in hand, so keep items short.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs is {jobs}, but must be 1 or more")
    pool = ThreadPoolExecutor(jobs or min(_cores(), MOST_BY_DEFAULT))
    try:
        futures = [pool.submit(function, item) for item in items]
        for done, future in enumerate(as_completed(futures), start=1):
            future.result()
            progress(done, len(futures))
    finally:
        pool.shutdown(cancel_futures=True)
    return [future.result() for future in futures]


def _cores() -> int:
    """The cores that this process may use, which in a container can be fewer than there are."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
