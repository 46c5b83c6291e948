"""What costs the most AP, in sentences. They state what was counted, and guess at no cause."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from refmap.analysis.figures import NEGLIGIBLE, number
from refmap.formats.readers.unjoined import counted
from refmap.report.page.analyses import Analyses

Key = TypeVar("Key")

SHOWN = 3  # costs at the top of the page, and names in a sentence
LOOSE_FIT, MAX_DETECTIONS, EMPTY_CLASSES = "loose fit", "max detections", "empty classes"


class Wording(NamedTuple):
    """How the page speaks of one kind of error."""

    subject: str
    of_one: str  # follows a count of 1
    of_many: str
    check: str


WORDINGS = {
    "localisation": Wording(
        "Poorly placed detections",
        "has the right class, but overlaps its object too little",
        "have the right class, but overlap their objects too little",
        "Check that the labels are precise, and drawn as in the training set.",
    ),
    "class": Wording(
        "Wrong classes",
        "lies on an object of another class",
        "lie on objects of other classes",
        "Check the labels of the classes that are confused, and how many examples each has.",
    ),
    "both": Wording(
        "Detections that are both poorly placed and of the wrong class",
        "partly covers an object of another class",
        "partly cover objects of other classes",
        "Check whether the model fires on parts of other objects.",
    ),
    "duplicate": Wording(
        "Duplicates",
        "lies on an object that another detection matched",
        "lie on objects that other detections matched",
        "Check the IoU threshold of non-maximum suppression (NMS).",
    ),
    "background": Wording(
        "Detections on the background",
        "is near no object to find",
        "are near no object to find",
        "Look at those with high scores: some may be objects that nobody labelled.",
    ),
    "missed": Wording(
        "Missed objects",
        "has no detection of its own, not even a loose one or one of another class",
        "have no detection of their own, not even a loose one or one of another class",
        "Check that detections with low scores were saved, and whether these objects are small.",
    ),
}


class Cost(NamedTuple):
    """One thing that lowers AP, in words."""

    kind: str
    gain: float
    summary: str
    evidence: str
    check: str
    losers: list[str]  # the classes that lose most to it: several if they tie


def leaders(values: Mapping[Key, float]) -> list[Key]:
    """List the keys that share the greatest value, or none if no value is above 0.

    >>> leaders({"cat": 2, "dog": 1, "bird": 2})
    ['cat', 'bird']
    """
    greatest = max(values.values(), default=0)
    return [key for key, v in values.items() if v > NEGLIGIBLE and v >= greatest - NEGLIGIBLE]


def costs(found: Analyses) -> list[Cost]:
    """Describe everything that lowers AP by itself, the costliest first."""
    errors = (_error_cost(found, kind) for kind in WORDINGS)
    others = _loose_fit_cost(found), _max_detections_cost(found), _empty_classes_cost(found)
    present = (cost for cost in (*errors, *others) if cost and cost.gain > NEGLIGIBLE)
    return sorted(present, key=lambda cost: -cost.gain)


def class_costs(found: Analyses, name: str) -> dict[str, float]:
    """Give the AP that one class loses to each kind of error, and to a loose fit.

    The cost of a loose fit is AP at the lowest IoU threshold less the mean over all thresholds.

    TIDE fixes a missed object by no longer counting it, which leaves a class with every object
    missed no AP to compare. Such a class loses all of its AP, so its cost is 1.
    """
    errors = found.errors.per_class[name]
    lost = {kind: float(errors[kind].gain or 0) for kind in WORDINGS}
    if 0 < errors["missed"].count == found.to_find[name]:
        lost["missed"] = 1.0
    at_lowest = found.result.tables["AP"][found.decided.iou][name]
    return lost | {LOOSE_FIT: float((at_lowest or 0) - (found.result.per_class[name]["AP"] or 0))}


def costliest_errors(found: Analyses, name: str) -> list[str]:
    """Name what costs one class the most AP: one kind of error, several that tie, or none."""
    kinds = leaders(class_costs(found, name))
    return [MAX_DETECTIONS if k == "missed" and _mostly_cut(found, name) else k for k in kinds]


def why(found: Analyses, name: str) -> str:
    """Say why one class scores as it does."""
    errors, detections = found.errors.per_class[name], found.detections[name]
    if found.to_find[name] == 0:
        is_left_out = found.result.per_class[name]["AP"] is None
        fate = "It is left out of the mean." if is_left_out else "It counts as 0 in the mean."
        return f"It has no object to find, and {counted(detections, 'detection')}. {fate}"
    sentences = [_class_sentence(found, name, kind) for kind in costliest_errors(found, name)]
    if detections == 0:
        sentences.insert(0, "There is no detection of this class.")
    if sentences:
        return " ".join(sentences)
    if errors["false-negatives"].count or (errors["false-positives"].gain or 0) > NEGLIGIBLE:
        return "No single kind of error, fixed alone, raises its AP."
    return f"No error lowers its {found.ap_name}."


def loose_fit_threshold(found: Analyses, name: str) -> float:
    """Find the first threshold at which a class's AP has fallen to its mean over all of them.

    The page shows the class at that IoU threshold, as an example of what a loose fit costs it.
    """
    mean, table = found.result.per_class[name]["AP"] or 0, found.result.tables["AP"]
    return next(at for at, aps in table.items() if (aps[name] or 0) <= mean + NEGLIGIBLE)


def _error_cost(found: Analyses, kind: str) -> Cost | None:
    """Describe one of TIDE's kinds of error, over all classes."""
    if kind == "missed" and _mostly_cut(found, None):
        return None
    error, evidence = found.errors.kinds[kind], _count_of(kind, found.errors.kinds[kind].count)
    gain = float(error.gain or 0)
    summary = f"{WORDINGS[kind].subject} cost {_amount(gain)} of {found.ap_name}."
    if kind == "missed" and 0 < error.count == sum(found.to_find.values()):
        gain, summary = 1.0, "Every object is missed."
    if kind == "class" and error.count:
        evidence += f". {_most_common_confusion(found)}"
    return Cost(kind, gain, summary, f"{evidence}.", WORDINGS[kind].check, _losers(found, kind))


def _loose_fit_cost(found: Analyses) -> Cost:
    """Describe the AP that is lost between the lowest threshold and the mean over all of them."""
    at_lowest, mean = float(found.errors.ap or 0), float(found.result.metrics["AP"] or 0)
    return Cost(
        LOOSE_FIT,
        at_lowest - mean,
        f"A loose fit costs {_amount(at_lowest - mean)} of AP.",
        f"{found.ap_name} is {number(at_lowest, 4)}, but the stricter {found.decided.measure}"
        f" thresholds bring the mean down to {number(mean, 4)}.",
        WORDINGS["localisation"].check,
        _losers(found, LOOSE_FIT),
    )


def _max_detections_cost(found: Analyses) -> Cost | None:
    """Describe the AP that the detections beyond the protocol's max detections would add."""
    if (cut := found.errors.max_detections) is None:
        return None
    return Cost(
        MAX_DETECTIONS,
        cut.gain,
        f"Max detections cost {_amount(cut.gain)} of {found.ap_name}.",
        f"The protocol scores at most {cut.limit}. Those that it leaves out would find"
        f" {counted(cut.objects, 'more object')}.",
        f"Evaluate with the convention {cut.setting}, and say so beside the number.",
        leaders(cut.objects_by_class),
    )


def _empty_classes_cost(found: Analyses) -> Cost | None:
    """Describe the AP that is lost where a protocol scores a class without ground truth as 0."""
    at_lowest = found.result.tables["AP"].get(found.decided.iou, {})
    aps = {name: float(ap) for name, ap in at_lowest.items() if ap is not None}
    with_objects = [ap for name, ap in aps.items() if found.to_find[name]]
    if not 0 < len(with_objects) < len(aps):
        return None
    gain = sum(with_objects) / len(with_objects) - float(found.errors.ap or 0)
    return Cost(
        EMPTY_CLASSES,
        gain,
        f"Classes with no object to find cost {_amount(gain)} of {found.ap_name}.",
        f"This protocol counts {counted(len(aps) - len(with_objects), 'such class')} as 0.",
        "The convention class_without_truth=skip leaves them out of the mean, as COCO does.",
        [],
    )


def _losers(found: Analyses, kind: str) -> list[str]:
    """List the classes that lose the most AP to one kind of error, or to a loose fit."""
    return leaders({name: class_costs(found, name)[kind] for name in found.to_find})


def _mostly_cut(found: Analyses, name: str | None) -> bool:
    """Tell whether max detections explain most of the missed objects, of one class or of all.

    ``name`` is the class, or ``None`` for all. If so, the page blames the limit and not the model.
    """
    if (cut := found.errors.max_detections) is None:
        return False
    if name is None:
        return cut.objects > found.errors.kinds["missed"].count / 2
    return cut.objects_by_class[name] > found.errors.per_class[name]["missed"].count / 2


def _class_sentence(found: Analyses, name: str, kind: str) -> str:
    """Say what one kind of error, a loose fit or max detections cost a class, with the counts."""
    if kind == MAX_DETECTIONS:
        cut = found.errors.max_detections
        assert cut is not None
        objects = counted(cut.objects_by_class[name], "object")
        return f"Max detections cost it {objects}: the protocol scores at most {cut.limit}."
    gain = class_costs(found, name)[kind]
    if kind == LOOSE_FIT:
        lowest, strict = found.decided.iou, loose_fit_threshold(found, name)
        before, after = (number(found.result.tables["AP"][t][name], 4) for t in (lowest, strict))
        fall = f"from {before} at {found.decided.measure} {lowest} to {after} at {strict}"
        return f"A loose fit costs {_amount(gain)} of AP, which falls {fall}."
    count = found.errors.per_class[name][kind].count
    if kind == "missed" and count == found.to_find[name]:
        return f"Every object is missed: {_count_of(kind, count)}."
    facts = _confusions_of(found, name) if kind == "class" else [_count_of(kind, count)]
    return f"{WORDINGS[kind].subject} cost {_amount(gain)} of {found.ap_name}: {'; '.join(facts)}."


def _confusions_of(found: Analyses, name: str) -> list[str]:
    """Say on which classes a class's detections lie, and as which its objects are detected."""
    lain_on = Counter({true: n for (said, true), n in found.wrong_classes.items() if said == name})
    detected_as = Counter({said: n for (said, true), n in found.mistaken.items() if true == name})
    facts = []
    if count := lain_on.total():
        verb = "lies on an object" if count == 1 else "lie on objects"
        facts.append(f"{count:,} of its detections {verb} of {_tally(lain_on)}")
    if count := detected_as.total():
        verb = "is" if count == 1 else "are"
        facts.append(f"{count:,} of its objects {verb} detected as {_tally(detected_as)}")
    return facts


def _tally(counts: Counter[str]) -> str:
    """List some classes with their counts, the most common first.

    >>> _tally(Counter(cat=1, dog=2))
    '“dog” (2) and “cat” (1)'
    """
    if len(counts) == 1:
        return f"“{next(iter(counts))}”"
    listed = [f"“{name}” ({count:,})" for name, count in counts.most_common(SHOWN)]
    if len(counts) > SHOWN:
        listed.append(counted(len(counts) - SHOWN, "other class"))
    return f"{', '.join(listed[:-1])} and {listed[-1]}"


def _most_common_confusion(found: Analyses) -> str:
    """Name the pair of classes that is confused most often, or say how many pairs tie for that."""
    pairs = leaders(found.wrong_classes)
    (predicted, true), times = pairs[0], counted(found.wrong_classes[pairs[0]], "time")
    example = f"“{true}” detected as “{predicted}”"
    if len(pairs) == 1:
        return f"The most common case is {example} ({times})"
    return f"{len(pairs):,} cases tie as the most common ({times} each), such as {example}"


def _amount(ap: float) -> str:
    """Write an amount of AP with four decimals, and never as 0."""
    return number(ap, 4) if round(ap, 4) else "less than 0.0001"


def _count_of(kind: str, count: int) -> str:
    """Say how many errors of a kind there are, and what makes them that kind."""
    wording, noun = WORDINGS[kind], "object" if kind == "missed" else "detection"
    return f"{counted(count, noun)} {wording.of_one if count == 1 else wording.of_many}"
