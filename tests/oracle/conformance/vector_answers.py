"""The answers in the vectors, from the reference.

Run as a module, this fills in "expected" and "matches" in the vectors named, or in all.
"""

import json
import sys
from fractions import Fraction
from pathlib import Path
from unittest.mock import patch

from refmap.conventions import CONVENTIONS, Protocol
from refmap.reference import average, coco, curve
from refmap.reference import evaluation as steps

FOLDER = Path(__file__).parents[3] / "spec" / "vectors"


def protocol_of(vector):
    return Protocol(**{k: v for k, v in vector["protocol"].items() if k in CONVENTIONS})


def evaluation(vector):
    protocol = protocol_of(vector)
    dataset = coco.read_dataset(vector["truth"], vector["detections"], protocol)
    return steps.evaluate_dataset(dataset, protocol)


def with_exact_sums(vector):
    """Every comparison is made in the protocol's arithmetic, and every sum in fractions."""
    on_grid = average.levels(100, protocol_of(vector)), average.levels(10, protocol_of(vector))

    def interpolated_precision(points, level, protocol):
        grid = on_grid[protocol.integration == "11-point"]
        computed = grid[int(level * (len(grid) - 1))]
        for point in points:
            if type(computed)(point.recall) >= computed:
                return point.precision
        return average.past_the_curve(points, level, protocol)

    def ratio(above, below, protocol):
        return Fraction(above, below)

    with (
        patch.object(curve, "ratio", ratio),
        patch.object(steps, "zero", lambda protocol: Fraction()),
        patch.multiple(
            average,
            ratio=ratio,
            zero=lambda protocol: Fraction(),
            levels=lambda count, protocol: [Fraction(i, count) for i in range(count + 1)],
            interpolated_precision=interpolated_precision,
        ),
    ):
        return evaluation(vector).metrics


def expected(vector):
    rounded, answers = evaluation(vector).metrics, {}
    for name, value in with_exact_sums(vector).items():
        if value is None:
            answers[name] = None
        else:
            assert isinstance(value, Fraction)
            assert abs(value - rounded[name]) < 1e-12, (vector["name"], name)
            answers[name] = {"fraction": str(value), "double": float(value)}
    for name, derived in vector["source"]["derived"].items():
        computed = answers[name] and answers[name]["fraction"]
        assert computed == derived, f"{vector['name']}: {name} is {computed}, not {derived}"
    return answers


def matches(vector):
    """One entry for each size range and each set of thresholds with the same decisions."""
    thresholds = {}
    for (sizes, threshold), decided in evaluation(vector).decisions.items():
        rows = [(None, "left out")] * len(vector["detections"])
        for detection, decision in decided.items():
            rows[detection.record] = decision.truth and decision.truth.record, decision.outcome
        if decided:
            thresholds.setdefault((sizes and sizes.name, tuple(rows)), []).append(threshold)
    return [
        {
            "size_range": size_range,
            "thresholds": shared,
            "takes": [truth for truth, _ in rows],
            "outcomes": [outcome for _, outcome in rows],
        }
        for (size_range, rows), shared in thresholds.items()
    ]


def layout(value, indent=""):
    """JSON with one record on each line."""
    items = list(value.values()) if isinstance(value, dict) else value
    line, inner = json.dumps(value), indent + "  "
    nested = isinstance(value, list) and any(isinstance(item, dict) for item in items)
    if not nested and not (isinstance(value, dict) and len(line) > 120 and "image_id" not in value):
        return line
    keys = [f"{json.dumps(key)}: " if isinstance(value, dict) else "" for key in value]
    rows = [f"{inner}{key}{layout(item, inner)}" for key, item in zip(keys, items, strict=True)]
    return f"{line[0]}\n" + ",\n".join(rows) + f"\n{indent}{line[-1]}"


def completed(vector):
    """The text of a vector's file."""
    return layout({**vector, "expected": expected(vector), "matches": matches(vector)}) + "\n"


if __name__ == "__main__":
    for path in [FOLDER / f"{name}.json" for name in sys.argv[1:]] or FOLDER.glob("*.json"):
        path.write_text(completed(json.loads(path.read_text())))
