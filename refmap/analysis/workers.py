"""Running independent jobs on several cores."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from refmap.exceptions import InputError
from refmap.kernel.evaluate import Progress

Item = TypeVar("Item")
Answer = TypeVar("Answer")

MOST_BY_DEFAULT = 8  # each worker takes memory
SECONDS_ALONE = 0.2  # work that ends sooner is not worth a worker's start

_inherited: Callable[[int], Any]  # set in each forked worker, and never in its parent


def parallel_map(
    function: Callable[[Item], Answer],
    items: Sequence[Item],
    *,
    jobs: int | None = None,
    progress: Progress = lambda done, steps: None,
) -> list[Answer]:
    """The function's answers, which must pickle, in order. By default each core has a worker.

    An error or Ctrl-C waits only for the items in hand, so keep items short.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs is {jobs}, but must be 1 or more")
    workers = min(jobs or min(_cores(), MOST_BY_DEFAULT), len(items))
    answers: list[Answer] = []

    def record(answer: Answer) -> None:
        answers.append(answer)
        progress(len(answers), len(items))

    deadline = time.monotonic() + SECONDS_ALONE
    while len(answers) < len(items) and (workers == 1 or time.monotonic() < deadline):
        record(function(items[len(answers)]))
    if rest := range(len(answers), len(items)):
        with _pool(lambda index: function(items[index]), workers) as (pool, task):
            for answer in pool.map(task, rest):
                record(answer)
    return answers


@contextmanager
def _pool(
    task: Callable[[int], Answer], workers: int
) -> Iterator[tuple[Executor, Callable[[int], Answer]]]:
    """Workers, and the task as they call it. None outlives the block.

    Forks and threads both share the data, and a caller needs no ``__main__`` guard for either.
    Threads gain far less, since they take turns at the interpreter.
    """
    pool: Executor
    if _may_fork():
        fork = multiprocessing.get_context("fork")
        pool, task = ProcessPoolExecutor(workers, fork, _start_worker, (task,)), _run_inherited
    else:
        pool = ThreadPoolExecutor(workers)
    try:
        yield pool, task
    except BrokenExecutor:
        raise InputError("a worker was killed, perhaps for lack of memory; try --jobs 1") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _may_fork() -> bool:
    """macOS's libraries do not survive a fork, and another pool's worker may have no children."""
    return sys.platform == "linux" and not multiprocessing.current_process().daemon


def _start_worker(task: Callable[[int], Any]) -> None:
    global _inherited  # a closure cannot be pickled, but a fork inherits it
    _inherited = task
    # The parent answers Ctrl-C; its other handlers would only print a traceback here.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A parent that is killed outright cannot stop its workers."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_inherited(index: int) -> Any:
    return _inherited(index)


def _cores() -> int:
    """The cores that this process may use, which in a container can be fewer than there are."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
