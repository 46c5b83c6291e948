"""Settings that make a short-lived process quicker. None has an effect on a result.

They hold for a whole process, so only the command makes them. Importing refmap changes none.
"""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from refmap.formats.limits import MIB
from refmap.parallel.processes import forking

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h


@contextmanager
def tuned_process() -> Iterator[None]:
    """Tune the garbage collector and the allocator, and allow forks, around a whole command."""
    gc.set_threshold(250_000)  # at the default of 700, imports and reading set off many collections
    _reuse_freed_memory()
    try:
        with forking():
            yield
    finally:
        gc.freeze()  # so that Python does not search every object for cycles as it exits


def _reuse_freed_memory() -> None:
    """Have glibc keep freed arrays for any thread to reuse, which saves time and peak memory.

    By default it gives each thread a heap of its own, and returns large arrays to the system, which
    must then clear new pages for the next.
    """
    if sys.platform == "linux":
        with suppress(ImportError, AttributeError):  # a Python without ctypes, or without glibc
            import ctypes

            mallopt = ctypes.CDLL(None).mallopt
            mallopt(M_ARENA_MAX, 1)
            mallopt(M_MMAP_THRESHOLD, 8 * MIB)  # a column of a million detections
            mallopt(M_TRIM_THRESHOLD, 256 * MIB)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep NumPy, if it is imported meanwhile, from starting a busy thread for each core.

    refmap multiplies no large matrices. The setting is withdrawn afterwards, so that an evaluator
    which ``check`` starts does not inherit it.
    """
    with ExitStack() as afterwards:
        if "OPENBLAS_NUM_THREADS" not in os.environ:
            os.environ["OPENBLAS_NUM_THREADS"] = "1"
            afterwards.callback(os.environ.pop, "OPENBLAS_NUM_THREADS")
        yield
