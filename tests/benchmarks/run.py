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
FAST_PEERS = ["hotcoco", "ultrafast-pycocotools"]
missed = []


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str
    processor_seconds: float  # of all its threads


def once(command, status=0):
    # As on a user's machine, Python keeps its bytecode.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    with (FOLDER / "output").open("w+") as output, (FOLDER / "errors").open("w+") as errors:
        start, words = time.perf_counter(), [sys.executable, *map(str, command)]
        child = subprocess.Popen(words, stdout=output, stderr=errors, env=environment)
        _, wait_status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
    if os.waitstatus_to_exitcode(wait_status) != status:
        sys.exit(f"{command} failed:\n{(FOLDER / 'errors').read_text()}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    processor_seconds = usage.ru_utime + usage.ru_stime
    return Run(seconds, peak_bytes / 1e6, (FOLDER / "output").read_text(), processor_seconds)


def interleaved(*commands, repeats=5):
    """The median of each command, run in turns so that a busy spell slows them alike."""
    turns = [[once(command) for command in commands] for _ in range(repeats)]
    return [
        Run(
            statistics.median(r.seconds for r in runs),
            max(r.megabytes for r in runs),
            runs[0].output,
            statistics.median(r.processor_seconds for r in runs),
        )
        for runs in zip(*turns, strict=True)
    ]


@cache
def files(workload):
    # In a child, since a process's peak memory starts from that of its parent.
    module = "mask_workloads" if "masks" in workload else "workloads"
    once(["-m", f"tests.benchmarks.{module}", workload, FOLDER / workload])
    return FOLDER / workload / "truth.json", FOLDER / workload / "detections.json"


def refmap(command, workload, *options):
    return ["-m", "refmap", command, *files(workload), *options]


def peer(name, workload, *iou_type):
    return ["-m", "tests.benchmarks.peer", name, *files(workload), *iou_type]


@cache
def pycocotools(workload, iou_type):
    return once(peer("pycocotools", workload, iou_type))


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


def cost_cells(run):
    return f"{run.seconds:.2f}", f"{run.processor_seconds:.2f}", f"{run.megabytes:.0f}"


def side_by_side(title, ours, others):
    """Each peer must give refmap's numbers."""
    numbers = [-1 if v is None else v for v in json.loads(ours.output)["metrics"].values()]
    costs = "seconds", "processor seconds", "peak MB"
    heading(title, *costs, "time over refmap's", "largest difference")
    row("refmap", *cost_cells(ours), "1", "")
    for name, theirs in others.items():
        stats = json.loads(theirs.output.splitlines()[-1])
        gap = max(abs(a - b) for a, b in zip(numbers, stats, strict=True))
        target(f"the numbers of {name}", gap <= 1e-12)
        ratio = theirs.seconds / ours.seconds
        row(f"{name} {version(name)}", *cost_cells(theirs), f"{ratio:.2f}", f"{gap:.0e}")


def beside_fast_peers(title, workload, protocol, iou_type, most_time, most_megabytes):
    """`most_time` is a multiple of hotcoco's, and `most_megabytes` the second release's peak."""
    fast = [peer(name, workload, iou_type) for name in FAST_PEERS]
    ours, *runs = interleaved(refmap("evaluate", workload, "--protocol", protocol, "--json"), *fast)
    side_by_side(title, ours, others := dict(zip(FAST_PEERS, runs, strict=True)))
    ratio = ours.seconds / others["hotcoco"].seconds
    in_time = target(f"{title} in at most {most_time} times", ratio <= most_time)
    in_memory = target(f"{title} in at most {most_megabytes} MB", ours.megabytes <= most_megabytes)
    print(f"\nrefmap takes {ratio:.2f} times hotcoco's time (targets: {in_time}; {in_memory}).")


def speed():
    """The COCO-sized run beside the compiled peers."""
    beside_fast_peers("boxes", "coco-sized", "coco", "bbox", 1.25, 272)


def masks():
    """1,000 images with 100,000 masks, beside the compiled peers."""
    beside_fast_peers("masks", "masks", "coco-segm", "segm", 1.8, 225)


def slow_peers():
    """Boxes and masks beside the peers that take long, each run once."""
    for title, workload, protocol, iou_type in [
        ("boxes", "coco-sized", "coco", "bbox"),
        ("masks", "masks", "coco-segm", "segm"),
    ]:
        [ours] = interleaved(refmap("evaluate", workload, "--protocol", protocol, "--json"))
        others = {
            "pycocotools": pycocotools(workload, iou_type),
            "faster-coco-eval": once(peer("faster-coco-eval", workload, iou_type)),
        }
        side_by_side(title, ours, others)


def lvis():
    """A tenth of LVIS's size beside its package, which needs too much memory for all of it."""
    ours, whole = (
        once(refmap("evaluate", f"lvis-{size}", "--protocol", "lvis", "--json"))
        for size in ("part", "sized")
    )
    side_by_side("LVIS, 2,000 images", ours, {"lvis": (theirs := once(peer("lvis", "lvis-part")))})
    target("at least 10 times as fast as lvis", theirs.seconds >= 10 * ours.seconds)
    fits = target("at most 4,000", whole.megabytes <= 4000)
    print(f"\nAll 20,000 images take {whole.seconds:.1f} s and {whole.megabytes:.0f} MB ({fits}).")


def lvis_masks():
    """Six million masks, as many as LVIS's results have. It runs only when it is named."""
    run = once(refmap("evaluate", "lvis-sized-masks", "--protocol", "lvis-segm", "--json"))
    size = files("lvis-sized-masks")[1].stat().st_size / 1e6
    print(f"\n{size:.0f} MB of masks take {run.seconds:.0f} s and {run.megabytes:.0f} MB.")


def growth():
    """Other shapes of input, against the COCO-sized run."""
    workloads = ["coco-sized", "ten-times", "dense", "1200-classes"]
    uncapped = {"dense": ["--set", "caps=1,10,2000"]}  # 100 would cut nearly all of it
    runs = [refmap("evaluate", name, *uncapped.get(name, []), "--json") for name in workloads]
    base, *others = interleaved(*runs, repeats=3)
    heading("workload", "time", "peak memory", "target")
    for workload, run in zip(workloads[1:], others, strict=True):
        ratios = run.seconds / base.seconds, run.megabytes / base.megabytes
        row(
            workload, *(f"{ratio:.1f}" for ratio in ratios), target("at most 12", max(ratios) <= 12)
        )


def commands():
    """The slower commands, in units of one pycocotools evaluation of the same files."""
    page = FOLDER / "report.html"
    jobs = [
        ("`firmness` with 1,000 resamples", "firmness", "coco-sized", ["--resamples", 1000], 0, 2),
        ("`report`", "report", "coco-sized", ["-o", page], 0, 1),
    ]
    heading("command", "time over pycocotools'", "target")
    for label, command, workload, options, status, most in jobs:
        ratio = (
            once(refmap(command, workload, *options), status).seconds
            / pycocotools(workload, "bbox").seconds
        )
        row(label, f"{ratio:.2f}", target(f"at most {most}", ratio <= most))
    size = page.stat().st_size / 1e6
    print(f"\nThe report is {size:.2f} MB (target: {target('under 5 MB', size < 5)}).")


def diff():
    """`diff` of two models, against `firmness` on both. The second has lost every tenth box."""
    truth, first = files("coco-sized")
    second = first.with_name("second.json")
    thin = "import json, sys; d = json.load(open(sys.argv[1])); del d[::10]; print(json.dumps(d))"
    second.write_text(once(["-c", thin, first]).output)
    ours = once(["-m", "refmap", "diff", truth, first, second])
    firm = once(["-m", "refmap", "firmness", truth, first, "--against", second])
    ratio = ours.seconds / firm.seconds
    heading("command", "seconds", "time over `firmness --against`", "target")
    row("`diff`", f"{ours.seconds:.1f}", f"{ratio:.2f}", target("at most 1", ratio <= 1))


def audit():
    """Audits that find nothing, in units of one `refmap evaluate` of the same files."""
    heading("claim that nothing fits", "run", "time over `evaluate`", "target")
    for workload in ("coco-sized", "dense"):
        (evaluation,) = interleaved(refmap("evaluate", workload, "--json"))
        # Near the true value, the search also tries ties and last digits, and fits numbers.
        near = f"AP={json.loads(evaluation.output)['metrics']['AP'] - 0.003:.9f}"
        for label, claim in [("far from every protocol", "0.987654"), ("0.003 too low", near)]:
            seconds = once(refmap("audit", workload, "--claim", claim), status=1).seconds
            ratio = seconds / evaluation.seconds
            row(label, workload, f"{ratio:.1f}", target("at most 20", ratio <= 20))


def scaling():
    """Every command at ten times the images, the density and the classes."""
    print(f"\n{once(['-m', 'tests.benchmarks.scaling']).output}")


def cocoeval():
    """The stand-in for COCOeval beside pycocotools, as frameworks drive them."""
    heading("driven as", "pycocotools, seconds", "refmap", "of which loadRes", "ratio")
    for way in "at-once", "torchvision", "detr":
        driver = ["-m", "tests.benchmarks.frameworks"]
        # One busy spell can cover a short run, so refmap has the median of five, around theirs.
        runs = [
            json.loads(once([*driver, f"{package}.cocoeval", way, *files("coco-sized")]).output)
            for package in ["refmap"] * 2 + ["pycocotools"] + ["refmap"] * 3
        ]
        theirs = runs.pop(2)
        ours = sorted(runs, key=lambda run: run["seconds"])[2]
        gap = max(abs(a - b) for a, b in zip(ours["stats"], theirs["stats"], strict=True))
        target(f"pycocotools' numbers, {way}", gap <= 1e-12)
        times, ratio = (theirs["seconds"], ours["seconds"]), theirs["seconds"] / ours["seconds"]
        row(way, *(f"{t:.1f}" for t in (*times, ours["loadRes"])), f"{ratio:.1f}")
        target(f"COCOeval at least 10 times as fast, {way}", ratio >= 10)


def diagnosis():
    """A diagnosis, in evaluations."""
    print(f"\n{once(['-m', 'tests.benchmarks.diagnosis']).output}")


def scenes():
    """The scenes that it takes to catch each planted fault."""
    print(f"\n{once(['-m', 'tests.benchmarks.scenes_needed'], status=0).output}")


def check():
    """Identification alone, as a share of a default check."""
    print(f"\n{once(['-m', 'tests.benchmarks.check_cost'], status=0).output}")


if __name__ == "__main__":
    every = (speed, masks, slow_peers, cocoeval, lvis, growth, scaling)
    every += (commands, diff, audit, diagnosis, scenes, check)
    parts = {part.__name__: part for part in (*every, lvis_masks)}
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"there is no part {unknown.pop()!r}; use {', '.join(parts)}")
    machine = f"{os.cpu_count()} cores, {platform.machine()}, {platform.system()}"
    print(f"{machine}, Python {platform.python_version()}, NumPy {version('numpy')}")
    with SCRATCH:
        for name in sys.argv[1:] or [part.__name__ for part in every]:
            parts[name]()
    sys.exit(f"missed: {'; '.join(missed)}" if missed else 0)
