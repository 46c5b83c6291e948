"""The benchmark: whole processes, from files to numbers, as ratios within one run.

`python -m tests.benchmarks.run [PART ...]` prints Markdown, and exits 1 if a target is missed.
"""

import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
PEERS = ["pycocotools", "faster-coco-eval", "hotcoco"]
missed = []


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def once(command, status):
    with (FOLDER / "output").open("w+") as output, (FOLDER / "errors").open("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen([sys.executable, *map(str, command)], stdout=output, stderr=errors)
        _, wait_status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
    if os.waitstatus_to_exitcode(wait_status) != status:
        sys.exit(f"{command} failed:\n{(FOLDER / 'errors').read_text()}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(seconds, peak_bytes / 1e6, (FOLDER / "output").read_text())


def measure(*command, repeats=3, status=0):
    runs = [once(command, status) for _ in range(repeats)]
    seconds = statistics.median(run.seconds for run in runs)
    return Run(seconds, max(run.megabytes for run in runs), runs[0].output)


@cache
def files(workload):
    # In a child, since a process's peak memory starts from that of its parent.
    once(["-m", "tests.benchmarks.workloads", workload, FOLDER / workload], status=0)
    return FOLDER / workload / "truth.json", FOLDER / workload / "detections.json"


@cache
def peer(name):
    return measure("-m", "tests.benchmarks.peer", name, *files("coco-sized"))


@cache
def evaluation(workload):
    # COCO's cap of 100 would cut nearly all of a dense scene.
    caps = ["--set", "caps=1,10,2000"] if workload == "dense" else []
    return measure("-m", "refmap", "evaluate", *files(workload), *caps, "--json")


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def target(text, met):
    if not met:
        missed.append(text)
    return text if met else f"{text}: MISSED"


def speed():
    """The COCO-sized run beside the peers, which must give the same twelve numbers."""
    ours = evaluation("coco-sized")
    numbers = list(json.loads(ours.output)["metrics"].values())
    heading("evaluator", "seconds", "peak MB", "time over refmap's", "largest difference", "target")
    memory = target("under 500 MB", ours.megabytes < 500)
    row("refmap", f"{ours.seconds:.2f}", f"{ours.megabytes:.0f}", "1", "", memory)
    for name, least in zip(PEERS, [12, 2, 0], strict=True):
        theirs = peer(name)
        stats = json.loads(theirs.output.splitlines()[-1])
        gap = max(abs(a - b) for a, b in zip(numbers, stats, strict=True))
        target(f"the numbers of {name}", gap <= 1e-12)
        ratio = theirs.seconds / ours.seconds
        wanted = target(f"at least {least}", ratio >= least) if least else ""
        cost = f"{theirs.seconds:.2f}", f"{theirs.megabytes:.0f}"
        row(f"{name} {version(name)}", *cost, f"{ratio:.2f}", f"{gap:.0e}", wanted)


def growth():
    """Other shapes of input, against the COCO-sized run."""
    base = evaluation("coco-sized")
    heading("workload", "time", "peak memory", "target")
    for workload in ["ten-times", "dense", "1200-classes"]:
        run = evaluation(workload)
        ratios = run.seconds / base.seconds, run.megabytes / base.megabytes
        wanted = target("at most 12", max(ratios) <= 12) if workload == "ten-times" else ""
        row(workload, *(f"{ratio:.1f}" for ratio in ratios), wanted)


def commands():
    """The slower commands, in units of one pycocotools evaluation of the COCO-sized run."""
    inputs, page = files("coco-sized"), FOLDER / "report.html"
    jobs = [
        ("`audit` of a claim that nothing fits", ["audit", *inputs, "--claim", "0.987654"], 1, 2),
        ("`firmness` with 1,000 resamples of AP", ["firmness", *inputs, "--resamples", 1000], 0, 2),
        ("`check` of hotcoco", ["check", "--adapter", "hotcoco"], 0, 1),
        ("`report`", ["report", *inputs, "-o", page], 0, 1),
    ]
    heading("command", "time over pycocotools'", "target")
    for label, arguments, status, most in jobs:
        run = measure("-m", "refmap", *arguments, repeats=1, status=status)
        ratio = run.seconds / peer("pycocotools").seconds
        row(label, f"{ratio:.2f}", target(f"at most {most}", ratio <= most))
    size = page.stat().st_size / 1e6
    print(f"\nThe report is {size:.2f} MB (target: {target('under 5 MB', size < 5)}).")


def scenes():
    """The scenes that it takes to catch each planted fault."""
    print(f"\n{once(['-m', 'tests.benchmarks.scenes_needed'], status=0).output}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, growth, commands, scenes)}
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"there is no part {unknown.pop()!r}; use {', '.join(parts)}")
    machine = f"{os.cpu_count()} cores, {platform.machine()}, {platform.system()}"
    print(f"{machine}, Python {platform.python_version()}, NumPy {version('numpy')}")
    with SCRATCH:
        for name in sys.argv[1:] or parts:
            parts[name]()
    sys.exit(f"missed: {'; '.join(missed)}" if missed else 0)
