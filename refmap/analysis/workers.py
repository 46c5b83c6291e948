"""Running the independent evaluations of an analysis on several cores, with progress."""

from collections.abc import Callable, Sequence
from contextlib import closing

from refmap.exceptions import InputError
from refmap.kernel.evaluate import Progress
from refmap.parallel.threads import Item, Output, threaded_map
from refmap.spelling import option


def parallel_map(
    function: Callable[[Item], Output],
    items: Sequence[Item],
    *,
    jobs: int | None = None,
    progress: Progress = lambda done, steps: None,
) -> list[Output]:
    """Return ``function(item)`` for each item in order, computed on ``jobs`` threads.

    By default there is one thread for each core. ``progress`` is called after each item.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"{option('jobs', jobs)} leaves no thread to do the work; give 1 or more")
    outputs: list[Output] = []
    with closing(threaded_map(function, items, jobs)) as results:
        for output in results:
            outputs.append(output)
            progress(len(outputs), len(items))
    return outputs
