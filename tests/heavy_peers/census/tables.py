"""The census as Markdown: one table of answers, and one of findings with their place in source."""

import platform
import tomllib
from collections import Counter
from importlib.metadata import version
from pathlib import Path

from refmap.formats.output import write_whole
from refmap.oracle.findings import NEAR_THRESHOLD

PACKAGES = tomllib.loads(Path(__file__).with_name("packages.toml").read_text(encoding="utf-8"))
FOLDER = Path(__file__).parents[3] / "docs" / "_generated"
HEADER = "<!-- Written by `nox -s peers -- census`; do not edit. -->\n"
ROUNDING = 1e-6  # some packages hold precision in float32


def table(headers, rows):
    lines = [headers, ["---"] * len(headers), *rows]
    return "".join("| " + " | ".join(cells) + " |\n" for cells in lines)


def name_of(key):
    """A package's name on PyPI. It is the key, unless the package has several entries."""
    return PACKAGES[key].get("package", key)


def percent(value):
    return "" if value is None else f"{100 * value:z.2f}"


def answer_row(key, outcome):
    """A package, its mAP at IoU 0.5 and over several thresholds, and the check's sentence."""
    package, numbers = PACKAGES[key], outcome["numbers"]
    if list(outcome["thresholds"]) == [0.5]:
        values = numbers["AP"], None
    else:
        values = numbers.get("AP50"), numbers["AP"]
    mark = " †" if package.get("alone") else ""
    title = f"**{name_of(key)}** {version(name_of(key))}{mark}<br>`{package['call']}`"
    sentence = outcome["summary"].removeprefix("This computes ")
    return [title, *map(percent, values), sentence]


def confirmed(key, finding):
    """The cause of a finding that was read in the package's source, and the note of where it is."""
    notes = PACKAGES[key].get("source", {})
    return next(((cause, notes[cause]) for cause in finding["causes"] if cause in notes), None)


def finding_row(key, finding):
    cause, note = confirmed(key, finding) or (
        finding["causes"][0],
        "*Not confirmed in its source.*",
    )
    effect = percent(finding["effect"])
    return [key, f"`{cause}`", effect, note]


def findings_of(outcomes):
    """Every finding with its package's key. A name that a package repeats gets a number."""
    seen = Counter()
    for key, outcome in outcomes.items():
        for finding in outcome["findings"]:
            name = finding["causes"][0]
            seen[key, name] += 1
            numbered = {"causes": [f"{name} ({seen[key, name]})"]} if seen[key, name] > 1 else {}
            yield key, finding | numbered


def is_named(finding):
    """Whether a finding gives a cause, and not only a symptom."""
    return (
        finding["kind"] not in ("unexplained", "crash") and NEAR_THRESHOLD not in finding["causes"]
    )


def counts(outcomes):
    """How many findings there are, how many have a name, and how many of those are confirmed."""
    findings = list(findings_of(outcomes))
    named = [(key, each) for key, each in findings if is_named(each)]
    sure = sum(confirmed(key, each) is not None for key, each in named)
    packages = len({name_of(key) for key in outcomes})
    return (
        f"The {packages} packages have {len(outcomes)} evaluators, which gave {len(findings)}"
        f" findings. `check` named the cause of {len(named)}. The package's source confirms"
        f" {'every one' if sure == len(named) else sure} of those names.\n"
    )


def reproduction(outcomes):
    """For which evaluators refmap gives the same number, under the protocol that was identified."""
    gaps = {key: abs(each["reproduced"] - each["numbers"]["AP"]) for key, each in outcomes.items()}
    others = [f"{key} ({100 * gap:.4f})" for key, gap in gaps.items() if gap > ROUNDING]
    return (
        "Under the protocol that `check` identified, `refmap evaluate` gives the package's number"
        f" on these files to within {100 * ROUNDING:g} points for {len(gaps) - len(others)} of the"
        f" {len(gaps)} evaluators. The others, with the gap in points: {', '.join(others)}.\n"
    )


def write_tables(outcomes):
    """Write the two parts that `docs/conformance.md` includes."""
    answers = [answer_row(key, outcome) for key, outcome in outcomes.items()]
    findings = [finding_row(key, finding) for key, finding in findings_of(outcomes)]
    software = ", ".join(f"{name} {version(name)}" for name in ("numpy", "pandas", "torch"))
    parts = {
        "census-answers.md": [
            table(["package", "mAP at 0.5", "mAP at 0.5:0.95", "it computes"], answers),
            f"Run on {platform.machine()} with Python {platform.python_version()}, {software}.\n",
        ],
        "census-findings.md": [
            counts(outcomes),
            table(["package", "finding", "change in mAP", "in its source"], findings),
            reproduction(outcomes),
        ],
    }
    for name, paragraphs in parts.items():
        write_whole(FOLDER / name, "\n".join([HEADER, *paragraphs]).encode())
