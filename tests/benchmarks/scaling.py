"""Each command's cost at ten times the images, the density and the classes.

    python -m tests.benchmarks.scaling [--size 1] [--axis images] [COMMAND ...]

Each command runs as a whole process. It exits with 1 if any grows more than 12 times in CPU time
or in peak memory. Starting Python hides growth in a short run, so "net" is the ratio of the times
less that of a run on a few boxes. It is for reading, and is left out where it would be noise.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.workloads import Workload

MOST_GROWTH = 12
LEAST_NET_SECONDS = 0.15
PLOTS = ["precision-recall", "iou-histogram", "ap-by-threshold", "error-breakdown", "class-ap"]
COMMANDS = {
    "evaluate": "evaluate {}",
    "compare": "compare {} --jobs 1",
    "audit": "audit {} --claim AP=98.76 --jobs 1",  # no protocol gives it, so the search is full
    "diagnose": "diagnose {}",
    "firmness": "firmness {} --jobs 1",
    "explain": "explain {}",
    "explain-csv": "explain {} --csv out.csv",
    "errors": "errors {}",
    **{f"plot-{kind}": f"plot {kind} {{}} -o out.svg" for kind in [*PLOTS, "confusion"]},
    "plot-waterfall": "plot waterfall {} --from coco --to voc2012 -o out.svg",
    "plot-image-boxes": "plot image-boxes {} --image 1 -o out.svg",
    "report": "report {} --jobs 1 -o out.html",
}


class Cost(NamedTuple):
    seconds: float  # of CPU, user and system
    megabytes: float


def axes(size):
    """For each axis, a workload and the one that has ten times as much of it."""
    images = max(round(200 * size), 1)

    def dense(boxes):
        return Workload(max(images // 10, 1), 1, boxes, boxes, largest_side=30, dense=True)

    return {
        "images": (Workload(images), Workload(10 * images)),
        "density": (dense(200), dense(2_000)),
        "classes": (Workload(images, classes=120), Workload(images, classes=1_200)),
    }


def write(workload, folder):
    """In a process of its own: a child's peak memory is never less than its parent's."""
    code = f"from tests.benchmarks.workloads import *; write({workload!r}, {str(folder)!r})"
    subprocess.run([sys.executable, "-c", code], check=True)
    return folder


def cost_of(command, folder, timeout):
    words = COMMANDS[command].format("truth.json detections.json").split()
    with (folder / "stderr.txt").open("w+") as messages:
        child = subprocess.Popen(
            [sys.executable, "-m", "refmap", *words],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            stderr=messages,
        )
        timer = threading.Timer(timeout, child.kill)
        timer.start()
        _, status, usage = os.wait4(child.pid, 0)
        timer.cancel()
        child.returncode = os.waitstatus_to_exitcode(status)
        messages.seek(0)
        if child.returncode not in (0, 1) or "Traceback" in messages.read():
            raise RuntimeError(f"exit {child.returncode} in {folder.name}")
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit)


def row(command, axis, idle, small, large):
    """A line of the table, and whether the growth is within the limit."""
    time, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
    work = small.seconds - idle.seconds
    net = f"{(large.seconds - idle.seconds) / work:.1f}" if work >= LEAST_NET_SECONDS else "-"
    within = max(time, memory) <= MOST_GROWTH
    seconds = f"{small.seconds:.2f} to {large.seconds:.2f} s"
    megabytes = f"{small.megabytes:.0f} to {large.megabytes:.0f} MB"
    cells = command, axis, seconds, f"{time:.1f}", net, megabytes, f"{memory:.1f}"
    return f"| {' | '.join(cells)} |{'' if within else ' GROWS TOO FAST'}", within


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", metavar="COMMAND", help=", ".join(COMMANDS))
    parser.add_argument("--size", type=float, default=1, help="1 starts from 200 images")
    parser.add_argument("--axis", action="append", choices=axes(1))
    parser.add_argument("--timeout", type=float, default=600, help="seconds for one run")
    given = parser.parse_args()
    if unknown := set(given.commands) - set(COMMANDS):
        parser.error(f"no command {min(unknown)}")
    passed = True
    print("| command | ten times the | CPU time | ratio | net | memory | ratio |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        few = write(Workload(2, 2, detections_an_image=5), Path(scratch, "few"))
        folders = {
            axis: [write(one, Path(scratch, f"{axis}-{k}")) for k, one in enumerate(pair)]
            for axis, pair in axes(given.size).items()
            if axis in (given.axis or [axis])
        }
        for command in given.commands or COMMANDS:
            try:
                idle = cost_of(command, few, given.timeout)
                for axis, pair in folders.items():
                    costs = (cost_of(command, folder, given.timeout) for folder in pair)
                    line, within = row(command, axis, idle, *costs)
                    print(line, flush=True)
                    passed &= within
            except RuntimeError as error:
                print(f"| {command} | FAILED: {error} |", flush=True)
                passed = False
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
