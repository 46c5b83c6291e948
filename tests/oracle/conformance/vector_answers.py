"""The answers in the vectors, from the naive model, which shares no code with refmap.

Run as a module, this fills in "expected" and "matches" in every vector.
"""

import json
from fractions import Fraction
from pathlib import Path

from tests.naive.model import Model

FOLDER = Path(__file__).parents[3] / "spec" / "vectors"


class ExactSums(Model):
    """Every comparison is made in the protocol's arithmetic, and every sum in fractions."""

    def ratio(self, above, below):
        return Fraction(above, below)

    def levels(self, steps):
        decimals = [Fraction(i, steps) for i in range(steps + 1)]
        self.on_grid = dict(zip(decimals, super().levels(steps), strict=True))
        return decimals

    def precision_at(self, recall, envelope, level):
        as_compared = Fraction if self.arithmetic == "exact" else float
        for reached, precision in zip(recall, envelope, strict=True):
            if as_compared(reached) >= self.on_grid[level]:
                return precision
        return self.past_the_end(recall, envelope, level)

    def per_class(self, truth, detections):
        self.zero = Fraction(0)
        return super().per_class(truth, detections)


def expected(vector):
    scene = vector["truth"], vector["detections"]
    rounded = Model(vector["protocol"]).evaluate(*scene)
    answers = {}
    for name, value in ExactSums(vector["protocol"]).evaluate(*scene).items():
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
    decisions = Model(vector["protocol"]).decisions(vector["truth"], vector["detections"])
    thresholds = {}
    for (size_range, threshold), decided in decisions.items():
        rows = tuple(decided.get(i, (None, "left out")) for i in range(len(vector["detections"])))
        thresholds.setdefault((size_range, rows), []).append(threshold)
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
    if not nested and not (isinstance(value, dict) and len(line) > 120 and "bbox" not in value):
        return line
    keys = [f"{json.dumps(key)}: " if isinstance(value, dict) else "" for key in value]
    rows = [f"{inner}{key}{layout(item, inner)}" for key, item in zip(keys, items, strict=True)]
    return f"{line[0]}\n" + ",\n".join(rows) + f"\n{indent}{line[-1]}"


def completed(vector):
    """The text of a vector's file."""
    return layout({**vector, "expected": expected(vector), "matches": matches(vector)}) + "\n"


if __name__ == "__main__":
    for path in sorted(FOLDER.glob("*.json")):
        path.write_text(completed(json.loads(path.read_text())))
