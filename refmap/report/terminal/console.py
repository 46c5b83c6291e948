"""Tables, lines and progress for a terminal. Users' text is never read as markup."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fractions import Fraction
from typing import TYPE_CHECKING

from refmap.report.markup import plain

if TYPE_CHECKING:  # the command sets its signal handlers before it loads NumPy
    from refmap.kernel.arithmetic import Number
    from refmap.kernel.dataset import Dataset, Notice
    from refmap.kernel.evaluate import Progress
    from refmap.lookup import Resolved


def say(text: str = "") -> None:
    """Print a line of the result on standard output."""
    print(plain(text))


def tell(text: str) -> None:
    """Print a line on standard error. If that is closed, the command still goes on."""
    with suppress(OSError):
        print(plain(text), file=sys.stderr, flush=True)


def fraction(value: Number | None) -> str:
    """Return an exact value as ``n/d``, where that is short enough to read."""
    if not isinstance(value, Fraction):
        return ""
    return str(value) if value.denominator < 10**20 else "(too long to print; see --json)"


def table(headers: Sequence[str], rows: Iterable[Sequence[str]], align: str = "l") -> None:
    """Print a table. ``align`` has ``l`` or ``r`` for the first columns; the rest go right.

    Cells are never cut or wrapped, so every digit survives a narrow window or a pipe.
    """
    from rich.cells import cell_len

    lines = [[plain(cell).replace("\n", "\\n") for cell in row] for row in [headers, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        cells = []
        for cell, width, flush in zip(line, widths, align.ljust(len(widths), "r"), strict=False):
            padding = " " * (width - cell_len(cell))
            cells.append(cell + padding if flush == "l" else padding + cell)
        print("  ".join(cells).rstrip())


def tell_input(
    dataset: Dataset, notices: Iterable[Notice], resolved: Resolved | None = None
) -> None:
    """Say which formats were read and why the protocol was chosen, and give the notices."""
    for source in dataset.sources:
        role = {"a": "model A", "b": "model B"}.get(source.role, source.role)
        tell(f"read {role} as {source.format}: {source.path}")
    if resolved and resolved.reason:
        tell(f"chose protocol {resolved.name}, because {resolved.reason}")
    for notice in notices:
        tell(f"notice [{notice.code}]: {notice.message}")


@contextmanager
def progress(description: str) -> Iterator[Progress]:
    """Show a progress bar on standard error, if that is a terminal, while the block runs.

    It pulses until it is first told a count.
    """
    if not sys.stderr.isatty():
        yield lambda done, steps: None
        return
    from rich import progress as bars
    from rich.console import Console

    label = bars.TextColumn("{task.description}", markup=False)
    columns = label, bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn()
    console = Console(stderr=True)
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(plain(description), total=None)
        yield lambda done, steps: bar.update(task, completed=done, total=steps)
