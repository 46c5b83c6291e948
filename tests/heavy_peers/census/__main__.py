"""Ask each package of `packages.toml` which mAP it computes, and rewrite the manual's tables.

Run it as `nox -s peers -- census`, which installs the packages.
"""

import argparse
import json
import logging
import pkgutil
import sys
import tempfile
import warnings
from pathlib import Path

import refmap
from refmap.formats.output import write_whole
from refmap.oracle.harness.evaluators import open_evaluator
from refmap.oracle.scenes.typical import typical_run
from refmap.protocols import COCO
from tests.heavy_peers.census.tables import PACKAGES, write_tables

SCENES = 31  # one from each generator; the probes do the naming
TIMEOUT = 120  # a busy machine must not be recorded as a package's hang


def write_pair(folder):
    """Write the files that every package scores. They hold only what every package can be told."""
    run = typical_run(COCO, frozenset({"crowd", "difficult", "area"}))
    pair = folder / "ground-truth.json", folder / "detections.json"
    for path, content in zip(pair, (run.truth, run.detections), strict=True):
        write_whole(path, json.dumps(content).encode())
    return pair


def outcome(package, pair):
    """What `check` says of a package, its numbers on the pair of files, and refmap's for it."""
    function = pkgutil.resolve_name(package["adapter"])
    report = refmap.check(function, identify=True, scenes=SCENES, timeout=TIMEOUT)
    with open_evaluator(function, timeout=TIMEOUT) as evaluator:
        numbers = evaluator.ask(*(json.loads(path.read_text()) for path in pair))
    return {
        "summary": report.summary,
        "thresholds": report.identified.thresholds,
        "numbers": {name: numbers[name] for name in ("AP", "AP50") if name in numbers},
        "reproduced": refmap.evaluate(refmap.load(*pair), report.identified).metrics["AP"],
        "findings": [
            {"kind": finding.kind, "causes": finding.causes, "effect": finding.effect}
            for finding in report.findings
        ],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--keep",
        type=Path,
        metavar="FOLDER",
        help="keep the pair of files and each package's outcome here, and reuse those that exist",
    )
    keep = parser.parse_args().keep
    # The packages warn of each empty class and image, and most scenes have some.
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        pair, outcomes = write_pair(folder), {}
        for key, package in PACKAGES.items():
            if not (kept := folder / f"{key}.outcome.json").exists():
                print(f"asking {key}", file=sys.stderr)
                write_whole(kept, json.dumps(outcome(package, pair)).encode())
            outcomes[key] = json.loads(kept.read_text())
    write_tables(outcomes)


if __name__ == "__main__":
    main()
