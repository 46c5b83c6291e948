"""What costs the most AP, in sentences. They state what was counted, and guess at no cause."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from refmap.analysis.explain.errors import ErrorCost
from refmap.analysis.figures import NEGLIGIBLE, number
from refmap.formats.readers.unjoined import counted
from refmap.report.page.analyses import Analyses

SHOWN = 3
LOOSE_FIT, MAX_DETECTIONS = "loose fit", "max detections"


class Wording(NamedTuple):
    """How the page speaks of one kind of error."""

    subject: str
    fact: str  # follows a count; {one|many} is the verb that agrees with it
    check: str


WORDINGS = {
    "localisation": Wording(
        "Poorly placed detections",
        "{has|have} the right class, but too loose a fit to the object",
        "Check that the labels are precise, and drawn as in the training set.",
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
    gain: float


def costliest(found: Analyses) -> list[Cost]:
    """The kinds of error whose fix gains most, and a loose fit if it costs as much."""
    errors, classes, costs = found.errors, found.result.dataset.classes, []
    if cut := errors.max_detections:
        headline = f"Max detections cost {_amount(cut.gain)} of {found.ap_name}."
        evidence = (
            f"The protocol scores at most {cut.limit}. Those that it leaves out would find"
            f" {counted(cut.objects, 'more object')}."
        )
        check = f"Evaluate with the convention {cut.setting}, and say so beside the number."
        label = max(range(len(classes)), key=lambda k: cut.objects_by_class[classes[k]])
        costs.append(Cost(MAX_DETECTIONS, headline, evidence, check, label, cut.gain))
    for kind in _by_gain(errors.kinds)[:SHOWN]:
        if kind == "missed" and cut and 2 * cut.objects > errors.kinds[kind].count:
            continue  # the model did find most of them
        cost, own = errors.kinds[kind], [errors.per_class[name][kind] for name in classes]
        label = max(range(len(classes)), key=lambda k: (_gain(own[k]), own[k].count))
        evidence = f"{_fact(kind, cost.count)}."
        if kind == "class":
            (predicted, true), count = found.class_errors.most_common(1)[0]
            pair = f"“{classes[true]}” detected as “{classes[predicted]}”"
            evidence += f" The most common case is {pair} ({counted(count, 'time')})."
        headline, gain = f"{_headline(kind, cost, found)}.", _gain(cost)
        costs.append(Cost(kind, headline, evidence, WORDINGS[kind].check, label, gain))
    at_lowest, mean = float(errors.ap or 0), float(found.result.metrics["AP"] or 0)
    if (gain := at_lowest - mean) > NEGLIGIBLE:
        evidence = (
            f"{found.ap_name} is {number(at_lowest, 4)} and AP {number(mean, 4)}: objects are"
            " found, but not tightly enough."
        )
        label = max(range(len(classes)), key=lambda k: loose_fit(found, classes[k]))
        check = WORDINGS["localisation"].check
        costs.append(Cost(LOOSE_FIT, f"{_stricter(found, gain)}.", evidence, check, label, gain))
    return sorted(costs, key=lambda cost: -cost.gain)[:SHOWN]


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
    none_found = found.points.best_per_class[name] is None
    if none_found and costs["missed"].count == costs["false-negatives"].count > 0:
        return "missed"  # whatever the protocol makes of a class that is left with no truth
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
    cut = found.errors.max_detections
    if kind == "missed" and cut and 2 * cut.objects_by_class[name] > costs[kind].count:
        return (
            f"Max detections cost it {counted(cut.objects_by_class[name], 'object')}: the protocol"
            f" scores at most {cut.limit}."
        )
    if kind == LOOSE_FIT:
        cost = _stricter(found, loose_fit(found, name))
        return f"{cost}: objects are found, but not tightly enough."
    facts = [_fact(kind, costs[kind].count)] * bool(costs[kind].count)
    if facts and kind == "class":
        facts[0] += f" ({_lain_on(found, name)})"
    facts += [mistaken] * bool(mistaken and kind == "class")
    return f"{_headline(kind, costs[kind], found)}: {', and '.join(facts)}."


def _lain_on(found: Analyses, name: str) -> str:
    """The class on whose objects this class's detections most often lie."""
    classes = found.result.dataset.classes
    label = classes.index(name)
    true = [t for (predicted, t), _ in found.class_errors.most_common() if predicted == label]
    return f"{'such as ' * (len(true) > 1)}“{classes[true[0]]}”"


def _stricter(found: Analyses, gain: float) -> str:
    return f"The stricter {found.decided.measure} thresholds cost {_amount(gain)} of AP"


def _gain(cost: ErrorCost) -> float:
    return 0.0 if cost.gain is None else float(cost.gain)


def _by_gain(costs: Mapping[str, ErrorCost]) -> list[str]:
    """Where every object is missed, that fix leaves no AP to compare, but nothing costs more."""
    all_missed = costs["missed"].gain is None and costs["missed"].count > 0
    ranked = sorted(costs, key=lambda kind: -_gain(costs[kind]))
    return ["missed"] * all_missed + [kind for kind in ranked if _gain(costs[kind]) > NEGLIGIBLE]


def _headline(kind: str, cost: ErrorCost, found: Analyses) -> str:
    if not cost.gain:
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
