"""How often an audit names the true cause, and how often a false one, on generated runs.

`python -m tests.long.analysis.test_audit_calibration [SEED ...]` prints the figures.
"""

import re
import sys
from collections import Counter, defaultdict
from contextlib import contextmanager
from itertools import cycle, islice
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pytest

from refmap.analysis.audit.audit import audit
from refmap.analysis.audit.causes import (
    USUAL_CUT_OFFS,
    USUAL_MAX_DETS,
    USUAL_THRESHOLDS,
    Catalogue,
    Explanation,
)
from refmap.analysis.variants.measure import Evaluator
from refmap.lookup import get_protocol
from tests.analysis.audit.generated_runs import (
    FORMS,
    TOOLS,
    UNKNOWN_RULES,
    Printer,
    detector_output,
    planted_cause,
)

# The rules were developed on the seeds 0 to 19, so the figures are taken on others.
SEEDS, RUNS_OF_A_DATASET = range(1000, 1020), 50
ORIGINS = ("in the catalogue", "taken out", "in the catalogue", "unknown rule", "none")
ORIGINS += ("in the catalogue", "taken out", "in the catalogue", "taken out", "unknown rule")
USUAL = {*USUAL_MAX_DETS, *USUAL_CUT_OFFS, *USUAL_THRESHOLDS}
# The names under which the catalogue holds one and the same thing.
SYNONYMS = (
    {"counts-crowds", "crowd"},
    {"counts-difficult", "difficult"},
    {"skips-images-without-detections", "images", "results-for-some-images"},
    {"cap-per-image", "max-detections", "caps", "image_cap"},
)


class Outcome(NamedTuple):
    origin: str
    form: str
    has_class_rows: bool
    is_first: bool  # the true cause leads the matches or, if there are none, the candidates
    shares_first: bool  # or it gives the very same values as a candidate that does
    is_stated: bool  # it is that of the first match
    is_false: bool  # some match has a mistake, a setting or a repair that the run did not have
    step: str  # the step of the search that found the first match
    story: str


def names_of(cause):
    names = {cause.name, cause.parameter} if cause else set()
    return names.union(*(group for group in SYNONYMS if group & names))


@contextmanager
def catalogue_without(names):
    def others(listing):
        return lambda *given: (one for one in listing(*given) if one.name not in names)

    listings = "causes", "parameters", "after_a_cut_off"
    with patch.multiple(Catalogue, **{one: others(getattr(Catalogue, one)) for one in listings}):
        yield


def draw(evaluator, origin, rng):
    """A tool, a cause and claims in some form, drawn until the cause shows in the claims."""
    dataset = evaluator.dataset
    while True:
        tool, form = rng.choice(TOOLS), rng.choice([*FORMS, "class rows", "the tool's log"])
        plain = printer = Printer(evaluator, Explanation(tool, get_protocol(tool)))
        cause, story = None, tool
        if origin == "unknown rule":
            rule = UNKNOWN_RULES[rng.integers(len(UNKNOWN_RULES))]
            printer, story = plain._replace(evaluator=Evaluator(rule(dataset, rng))), rule.__name__
        elif origin != "none":
            cause = planted_cause(dataset, tool, rng)
            printer = plain._replace(explanation=plain.explanation.plus(cause))
            story = printer.explanation.label
        try:
            claim = FORMS[form](printer)
            if claim and (origin == "none" or claim != FORMS[form](plain)):
                return form, cause, claim, story
        except LookupError:  # this evaluator has no such number
            continue


def agrees(match, cause, names):
    """Whether a match has no change, mistake or repair but the true one, at a fitting setting."""
    if not {*match.changes, *match.mistakes, *match.repairs} <= names:
        return False
    if cause is None or (cause.parameter not in match.fitted and cause.number is not None):
        return True
    if cause.number is None:
        return cause.parameter not in match.changes or cause.changes[0] in match.changes.items()
    low, high = match.fitted[cause.parameter]
    return low - 0.001 <= cause.number <= high + 0.001


def step_behind(match):
    causes = len(match.changes) + len(match.mistakes)
    if match.repairs or not causes:
        return "repair" if match.repairs else "protocol"
    if match.ranges or causes > 1:
        return "range" if match.ranges else "pair"
    if match.fitted:
        setting = re.findall(r"[0-9.]+", match.description)[-1]
        return "usual number" if float(setting) in USUAL else "fitted number"
    return "one cause"


def outcomes(seed):
    evaluator, rng = Evaluator(detector_output(seed), jobs=1), np.random.default_rng([seed, 1])
    for origin in islice(cycle(ORIGINS), RUNS_OF_A_DATASET):
        form, cause, claim, story = draw(evaluator, origin, rng)
        names = names_of(cause)

        def shared(dataset, *options):  # no value depends on the claims, so audits can share them
            return evaluator if dataset is evaluator.dataset else Evaluator(dataset, *options)

        with (
            catalogue_without(names if origin == "taken out" else ()),
            patch("refmap.analysis.audit.audit.Evaluator", shared),
        ):
            found = audit(evaluator.dataset, claim, jobs=1)
        first = next(iter((*found.matches, *found.candidates)), None)
        # A named protocol may be just the tool with the cause, as voc2007 is voc2012 by 11 points.
        is_first = first is not None and agrees(first, cause, names)
        tied = [one for one in found.candidates if one.group == 1 and not found.matches]
        yield Outcome(
            origin,
            form,
            has_class_rows=any(one.class_name for one in found.claims),
            is_first=is_first,
            shares_first=is_first or any(agrees(one, cause, names) for one in tied),
            is_stated=is_first and bool(found.matches),
            is_false=not all(agrees(match, cause, names) for match in found.matches[:1]),
            step=step_behind(found.matches[0]) if found.matches else "no match",
            story=f"{seed} {story}, {form}: {found.verdict} {first} {found.evidence}",
        )


def shares(every):
    """The share of true causes that come first, given class rows, and that of false causes."""
    with_rows = [one for one in every if one.origin == "in the catalogue" and one.has_class_rows]
    unexplainable = [one for one in every if one.origin != "in the catalogue"]
    return (
        np.mean([one.shares_first for one in with_rows]),
        np.mean([one.is_false for one in unexplainable]),
    )


@pytest.fixture(scope="module")
def measured():
    return shares([one for seed in SEEDS for one in outcomes(seed)])


@pytest.mark.xdist_group("audit calibration")
def test_the_true_cause_comes_first(measured):
    first, _ = measured
    assert first >= 0.95


@pytest.mark.xdist_group("audit calibration")
def test_a_false_cause_is_seldom_stated(measured):
    _, false = measured
    assert false <= 0.01


def report(every):
    """Print each run that went wrong, and the counts by origin, by form of claim and by step."""
    counts = defaultdict(Counter)
    for one in every:
        is_missed = one.origin == "in the catalogue" and one.has_class_rows and not one.shares_first
        if one.is_false or is_missed:
            print("false:" if one.is_false else "missed:", one.origin, one.story)
        rows = "with class rows" if one.has_class_rows else "without class rows"
        for key in (one.origin, one.form), (one.origin, rows), ("step", one.step):
            counts[key].update(runs=1, first=one.is_first, shared=one.shares_first)
            counts[key].update(stated=one.is_stated, false=one.is_false)
    for key in sorted(counts):
        print(*key, {what: int(count) for what, count in counts[key].items()}, sep=", ")
    print("first, given class rows: {:.1%}; false: {:.1%}".format(*shares(every)))


if __name__ == "__main__":
    report([one for seed in map(int, sys.argv[1:] or SEEDS) for one in outcomes(seed)])
