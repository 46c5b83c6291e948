"""What costs the most AP, in sentences. They state what was counted, and guess at no cause."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from refmap.analysis.explain.errors import ErrorCost
from refmap.analysis.figures import NEGLIGIBLE, number
from refmap.formats.readers.unjoined import counted
from refmap.report.page.analyses import Analyses

SHOWN = 3
LOOSE_FIT = "loose fit"


class Wording(NamedTuple):
    """How the page speaks of one kind of error."""

    subject: str
    fact: str  # follows a count; {one|many} is the verb that agrees with it
    check: str


WORDINGS = {
    "localisation": Wording(
        "Poorly placed detections",
        "{has|have} the right class but too little overlap with the object",
        "Check that the labels are tight, and drawn as in the training set.",
    ),
    "class": Wording(
        "Wrong classes",
        "{lies|lie} on an object of another class",
        "Check the labels of the classes that are confused, and how many examples each has.",
    ),
    "both": Wording(
        "Detections that are both poorly placed and of the wrong class",
        "partly {covers|cover} an object of another class",
        "Check whether the model fires on parts of other objects.",
    ),
    "duplicate": Wording(
        "Duplicates",
        "{lies|lie} on an object that another detection took",
        "Check the IoU threshold of non-maximum suppression.",
    ),
    "background": Wording(
        "Detections on the background",
        "{is|are} near no labelled object",
        "Look at those with high scores: some may be objects that nobody labelled.",
    ),
    "missed": Wording(
        "Missed objects",
        "{is|are} not found, not even loosely or under another class",
        "Check that detections with low scores were saved, and whether these objects are small.",
    ),
}


class Cost(NamedTuple):
    """One of the things that cost the most."""

    kind: str
    headline: str
    evidence: str
    check: str
    label: int  # the class that loses most to it


def costliest(found: Analyses) -> list[Cost]:
    """The kinds of error whose fix gains most, at the lowest threshold."""
    errors, classes, costs = found.errors, found.result.dataset.classes, []
    for kind in _by_gain(errors.kinds)[:SHOWN]:
        cost, own = errors.kinds[kind], [errors.per_class[name][kind] for name in classes]
        label = max(range(len(classes)), key=lambda k: (_gain(own[k]), own[k].count))
        evidence = f"{_fact(kind, cost.count)}."
        if kind == "class":
            (predicted, true), count = found.class_errors.most_common(1)[0]
            pair = f"“{classes[true]}” detected as “{classes[predicted]}”"
            evidence += f" The most common case is {pair} ({counted(count, 'time')})."
        costs.append(
            Cost(kind, f"{_headline(kind, cost, found)}.", evidence, WORDINGS[kind].check, label)
        )
    return costs


def loose_fit(found: Analyses, name: str) -> float:
    """The AP that a class loses between the lowest threshold and the mean over all."""
    at_lowest, mean = (
        found.result.tables["AP"][found.decided.iou][name],
        found.result.per_class[name]["AP"],
    )
    return float((at_lowest or 0) - (mean or 0))


def main_error(found: Analyses, name: str) -> str | None:
    """What costs one class the most, if anything costs it: a kind of error, or ``LOOSE_FIT``."""
    costs = found.errors.per_class[name]
    kind = next(iter(_by_gain({kind: costs[kind] for kind in WORDINGS})), None)
    return (
        LOOSE_FIT if loose_fit(found, name) > (_gain(costs[kind]) if kind else NEGLIGIBLE) else kind
    )


def why(found: Analyses, name: str, truths: int, detections: int, taken_for: Counter[str]) -> str:
    """Why one class scores as it does. ``taken_for`` counts its objects by their wrong class."""
    costs = found.errors.per_class[name]
    if truths == 0:
        return f"It has no object to find, and {counted(detections, 'detection')}."
    mistaken = ""
    if taken_for:
        (other, count), total = taken_for.most_common(1)[0], taken_for.total()
        how = f"as “{other}”" if count == total else f"as another class, most often “{other}”"
        mistaken = _agreeing(f"{total:,} of its objects {{is|are}} detected {how}", total)
    if detections == 0:
        return f"The model never predicts this class{'; ' * bool(mistaken)}{mistaken}."
    if (kind := main_error(found, name)) is None:
        if costs["false-negatives"].count or _gain(costs["false-positives"]) > NEGLIGIBLE:
            return "No single kind of error, fixed alone, raises its AP."
        return f"No error lowers its {found.ap_name}."
    if kind == LOOSE_FIT:
        return (
            f"The stricter {found.decided.measure} thresholds cost"
            f" {_amount(loose_fit(found, name))}: objects are found, but not tightly enough."
        )
    facts = [_fact(kind, costs[kind].count)] * bool(costs[kind].count)
    facts += [mistaken] * bool(mistaken and kind == "class")
    return f"{_headline(kind, costs[kind], found)}: {', and '.join(facts)}."


def _gain(cost: ErrorCost) -> float:
    return 0.0 if cost.gain is None else float(cost.gain)


def _by_gain(costs: Mapping[str, ErrorCost]) -> list[str]:
    """Where every object is missed, that fix leaves no AP to compare, but nothing costs more."""
    all_missed = costs["missed"].gain is None and costs["missed"].count > 0
    ranked = sorted(costs, key=lambda kind: -_gain(costs[kind]))
    return ["missed"] * all_missed + [kind for kind in ranked if _gain(costs[kind]) > NEGLIGIBLE]


def _headline(kind: str, cost: ErrorCost, found: Analyses) -> str:
    if cost.gain is None:
        return "Every object is missed"
    return f"{WORDINGS[kind].subject} cost {_amount(float(cost.gain))} of {found.ap_name}"


def _amount(ap: float) -> str:
    return number(ap, 4) if ap >= 5e-5 else "less than 0.0001"


def _fact(kind: str, count: int) -> str:
    noun = counted(count, "object" if kind == "missed" else "detection")
    return f"{noun} {_agreeing(WORDINGS[kind].fact, count)}"


def _agreeing(text: str, count: int) -> str:
    before, _, rest = text.partition("{")
    forms, _, after = rest.partition("}")
    return before + forms.split("|")[count != 1] + after
