"""What a diagnosis costs, in evaluations of the same files, and how that grows with the input.

`python -m tests.benchmarks.diagnosis [IMAGES]` prints Markdown, and exits 1 if a target is missed.
The ratios are of the processor time of whole processes.
"""

import json
import os
import subprocess
import sys
import tempfile

from tests.benchmarks.workloads import WORKLOADS, Workload, write


def seconds(*arguments, status):
    command = [sys.executable, "-m", "refmap", *map(str, arguments)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, wait_status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(wait_status) != status:
        sys.exit(f"{command} did not exit with {status}")
    return usage.ru_utime + usage.ru_stime


def garbled(detections, classes):
    """The detections in a letterbox of 416 pixels, with their classes in reverse order."""
    records, scale = json.loads(detections.read_text()), 416 / 640
    for record in records:
        x, y, w, h = (scale * number for number in record["bbox"])
        record["bbox"] = [round(number, 3) for number in (x, y + (416 - 480 * scale) / 2, w, h)]
        record["category_id"] = classes + 1 - record["category_id"]
    path = detections.with_name("garbled.json")
    path.write_text(json.dumps(records))
    return path


def costs(workload):
    """The seconds of an evaluation, of a sound run's diagnosis, and of a garbled run's."""
    with tempfile.TemporaryDirectory() as folder:
        truth, detections = write(workload, folder)
        return (
            seconds("evaluate", truth, detections, status=0),
            seconds("diagnose", truth, detections, status=0),
            seconds("diagnose", truth, garbled(detections, workload.classes), status=1),
        )


def main(images):
    missed = []

    def row(name, ratios, most):
        met = max(ratios) <= most
        missed.extend([] if met else [name])
        cells = [name, *(f"{ratio:.1f}" for ratio in ratios), f"at most {most}"]
        print(f"| {' | '.join(cells)}{'' if met else ': MISSED'} |", flush=True)

    print("| diagnosis | sound | garbled | target |\n| --- | --- | --- | --- |")
    evaluation, *whole = costs(Workload(images))
    row(f"{images:,} images, in evaluations", [one / evaluation for one in whole], 5)
    tenth = Workload(images // 10)
    base = costs(tenth)[1:]
    larger = {
        "images": whole,
        "density": costs(tenth._replace(truths_an_image=74, detections_an_image=1_000))[1:],
        "classes": costs(tenth._replace(classes=800))[1:],
    }
    for name, cost in larger.items():
        row(f"ten times the {name}", [a / b for a, b in zip(cost, base, strict=True)], 12)
    sys.exit(f"missed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else WORKLOADS["coco-sized"].images)
