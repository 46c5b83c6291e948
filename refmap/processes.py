"""Using several cores for work that threads cannot share, such as parsing JSON.

The work is done in forks: copies of this process, which already hold its data. Only a ``refmap``
command on Linux makes them. A program that imports refmap is never forked, since it may be very
large or hold a GPU.
"""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import BinaryIO, NoReturn

from refmap.threads import Item, Output, default_workers

_may_fork = ContextVar("may_fork", default=False)


@contextmanager
def forking() -> Iterator[None]:
    """Let :func:`usable_processes` count more than one until the block ends, if this is Linux."""
    token = _may_fork.set(sys.platform == "linux")
    try:
        yield
    finally:
        _may_fork.reset(token)


def usable_processes() -> int:
    """Count the items that :func:`forked_map` may be given: one, or one for each core.

    >>> usable_processes()
    1
    """
    is_main = threading.current_thread() is threading.main_thread()  # only it can defer signals
    return default_workers() if _may_fork.get() and is_main else 1


def forked_map(function: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
    """Return ``function(item)`` for each item, computing all but the first in forks.

    ``function`` must have no side effects. If a fork gives no answer, for whatever reason, its
    item is computed here. So the results and the errors are those of ``map``.

    >>> forked_map(abs, [-1])
    [1]
    """
    with ExitStack() as forks:
        answers = [forks.enter_context(_fork(partial(function, item))) for item in items[1:]]
        outputs = [function(item) for item in items[:1]]
        for item, answer in zip(items[1:], answers, strict=True):
            try:
                outputs.append(pickle.load(answer))
            except (EOFError, pickle.UnpicklingError):
                outputs.append(function(item))
        return outputs


@contextmanager
def _fork(compute: Callable[[], object]) -> Iterator[BinaryIO]:
    """Start a fork that pickles ``compute()`` into the yielded pipe, and end it with the block.

    The pipe stays empty if the fork fails, or if the system refuses to make one.
    """
    child, (read_end, write_end) = 0, os.pipe()
    with os.fdopen(read_end, "rb") as answer:
        try:
            with os.fdopen(write_end, "wb") as pipe, _signals_deferred(), suppress(OSError):
                if not (child := os.fork()):
                    _answer_and_exit(compute, pipe, answer)
            yield answer
        finally:
            if child:
                with suppress(OSError):
                    os.kill(child, signal.SIGKILL)
                    os.waitpid(child, 0)


def _answer_and_exit(compute: Callable[[], object], pipe: BinaryIO, read_end: BinaryIO) -> NoReturn:
    """In a fork, pickle ``compute()`` into the pipe, and end without running the rest of refmap.

    The fork prints nothing, so it needs no lock that a progress bar's thread may have held.
    """
    try:
        read_end.close()  # so that writing fails, and the fork ends, if the parent dies
        with pipe:
            pickle.dump(compute(), pipe, pickle.HIGHEST_PROTOCOL)
    finally:
        os._exit(0)


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Put off Python's signal handlers until the block ends.

    ``os.fork`` runs hooks whose exceptions it ignores, so a Ctrl-C that came then would be lost.
    """
    received: list[int] = []
    handled = (number for number in signal.Signals if callable(signal.getsignal(number)))
    handlers = {n: signal.signal(n, lambda number, _: received.append(number)) for n in handled}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for one in received:
            signal.raise_signal(one)
