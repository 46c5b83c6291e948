"""Using several cores for work on arrays.

NumPy releases the interpreter's lock while it works on large arrays, so threads can run side by
side. They share the data, and start alike on every platform.
"""

import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")

MAX_DEFAULT_WORKERS = 8  # each holds arrays of its own


def threaded_map(
    function: Callable[[Item], Output], items: Sequence[Item], threads: int | None = None
) -> Generator[Output, None, None]:
    """Yield ``function(item)`` for each item in order, as ``map`` does, using several threads.

    By default there is one thread for each core. Closing the generator cancels the items that have
    not started, and does not wait for the others.

    >>> list(threaded_map(abs, [-1, 2, -3]))
    [1, 2, 3]
    """
    threads = min(threads or default_workers(), len(items))
    if threads <= 1:
        yield from map(function, items)
        return
    context = copy_context()  # so that a message spells its options as it would in the caller
    pool = ThreadPoolExecutor(threads)
    try:
        try:
            outputs = pool.map(lambda item: context.copy().run(function, item), items)
        except RuntimeError:  # the system starts no more threads, as under a limit on memory
            pool.shutdown(cancel_futures=True)
            outputs = map(function, items)
        yield from outputs
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def default_workers() -> int:
    """Count the threads or processes that share a job by default: one for each core, up to 8."""
    return min(usable_cores(), MAX_DEFAULT_WORKERS)


def usable_cores() -> int:
    """Count the cores that this process may use, which in a container can be fewer than exist."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
