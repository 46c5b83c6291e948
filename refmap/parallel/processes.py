"""Using several cores for work that threads cannot share, such as parsing JSON.

The work is done in forks: copies of this process, which already hold its data. Only a ``refmap``
command on Linux makes them. A program that imports refmap is never forked, since it may be very
large or hold a GPU.
"""

import mmap
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, BinaryIO, NoReturn

from refmap.parallel.threads import Item, Output, default_workers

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
    """Count the processes that share the items of :func:`forked_map`: one, or one for each core.

    >>> usable_processes()
    1
    """
    is_main = threading.current_thread() is threading.main_thread()  # only it can defer signals
    return default_workers() if _may_fork.get() and is_main else 1


@contextmanager
def forked_map(
    function: Callable[[Item], Output], items: Sequence[Item]
) -> Iterator[Callable[[], list[Output]]]:
    """Set forks to compute ``function(item)`` for each item, and yield the call that finishes it.

    Until that call this process is free for other work. It then helps with the items that are left,
    and returns all the outputs in order. If a fork gives no answer, for whatever reason, its item
    is computed here, so an error is raised here too. ``function`` must have no side effects.

    >>> with forked_map(abs, [-1, 2]) as finish:
    ...     finish()
    [1, 2]
    """
    is_taken = mmap.mmap(-1, max(len(items), 1))  # a byte for each item, shared with the forks

    def untaken_outputs() -> Iterator[tuple[int, Output]]:
        """Compute items that no process has taken. If two take one at once, only time is lost."""
        for index, item in enumerate(items):
            if not is_taken[index]:
                is_taken[index] = True
                yield index, function(item)

    def finish() -> list[Output]:
        """Help the forks, collect their outputs, and compute any that is missing."""
        with forks:
            done = dict(untaken_outputs())
            for answer in answers:
                done.update(answer)
        return [done.pop(i) if i in done else function(item) for i, item in enumerate(items)]

    with is_taken, ExitStack() as forks:
        helpers = range(min(usable_processes(), len(items)) - 1)
        answers = [forks.enter_context(_in_a_fork(untaken_outputs())) for _ in helpers]
        yield finish


@contextmanager
def _in_a_fork(values: Iterator[Output]) -> Iterator[Iterator[Output]]:
    """Run through an iterator in a fork, and yield an iterator that waits for its values.

    The values stop short if the fork fails, or if the system refuses to make one. The fork ends
    with the block.
    """
    child = 0

    def received() -> Iterator[Output]:
        """Wait for the fork to end, and read back the values that it wrote."""
        nonlocal child
        if child:
            with suppress(ChildProcessError):  # where SIGCHLD is ignored, it leaves no status
                os.waitpid(child, 0)
            child = 0
            file.seek(0)
            with suppress(EOFError, pickle.UnpicklingError):
                while True:
                    yield pickle.load(file)

    with ExitStack() as files:
        try:
            with _signals_deferred(), suppress(OSError):
                file = files.enter_context(_nameless_file())
                if not (child := os.fork()):
                    _write_and_exit(values, file)
            yield received()
        finally:
            if child:
                with suppress(OSError):
                    os.kill(child, signal.SIGKILL)
                    os.waitpid(child, 0)


def _nameless_file() -> BinaryIO:
    """Open a file for a fork's answer. It is in memory, unless Python was built without those."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("refmap"), "w+b")
    from tempfile import TemporaryFile

    return TemporaryFile()


def _write_and_exit(values: Iterator[Any], file: BinaryIO) -> NoReturn:
    """In a fork, pickle each value into the file, and end without running the rest of refmap.

    The fork prints nothing, so it needs no lock that a progress bar's thread may have held.
    """
    try:
        with file:
            for value in values:
                pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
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
