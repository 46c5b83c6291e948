"""Findings for the causes that have a name, each with a small scene that shows it alone."""

from collections.abc import Callable, Sequence
from functools import partial

from refmap.analysis.variants.mistakes import Mistake
from refmap.analysis.variants.variant import Variant
from refmap.oracle import causes
from refmap.oracle.causes import Cause
from refmap.oracle.comparison import MetricComparison, mean_of
from refmap.oracle.diagnosis.diagnosis import Diagnosis
from refmap.oracle.experiments.rounding import FLIP, near_a_threshold, rounding_explains
from refmap.oracle.experiments.trigger import find_trigger
from refmap.oracle.findings import ANY_TIE_ORDER, ZERO_FOR_UNDEFINED, Finding, FindingKind
from refmap.oracle.scenes.edits.records import with_distinct_scores
from refmap.oracle.scenes.scene import CHEAP, Scene
from refmap.oracle.scenes.shapes import is_valid
from refmap.oracle.scenes.shrink import shrink
from refmap.oracle.wording import explanation

Shows = Callable[[Scene], list[str]]  # the names of the values in which a scene shows something


def named_finding(
    diagnosis: Diagnosis, alike: Sequence[Cause], probed: Sequence[Scene] = ()
) -> Finding | None:
    """Build the finding for one known convention or mistake, with a small scene that shows it.

    ``alike`` has that cause first, and then any that no scene tells from it. If an unexplained
    difference hides it in every value, the scene is one of those that were ``probed`` for it. The
    result is ``None`` if the cause never moves the answer off the protocol's.
    """
    comparison, variant, base = diagnosis.comparison, diagnosis.variant, diagnosis.base
    cause, others = alike[0], causes.without(variant, alike[0])

    def explains(scene: Scene) -> list[str]:
        """Name the values that differ from the protocol's, and agree only given this cause."""
        names = comparison.wrong(base, scene)
        names = names and comparison.wrong(others, scene, names)
        still_wrong = names and comparison.wrong(variant, scene, names)
        return [name for name in names if name not in still_wrong]

    def explains_alone(scene: Scene) -> list[str]:
        """Name the values that this cause explains, and that no other cause moves."""
        names = explains(scene)
        return [n for n in names if "baseline" not in comparison.evidence(base, others, scene, n)]

    def moves(scene: Scene) -> list[str]:
        """Name the wrong values that this cause moves, even if it does not put them right."""
        assert isinstance(comparison, MetricComparison)
        value = partial(comparison.value, scene=scene)
        names = comparison.wrong(base, scene)
        return [
            n
            for n in names
            if not comparison.same(value(others, metric=n), value(variant, metric=n))
        ]

    def differs(scene: Scene) -> bool | None:
        """Return whether a scene shows the cause; ``None`` if another error hides the answer."""
        if not diagnosis.comparison.answers(scene):
            return None
        if explains(scene):
            return True
        return None if comparison.wrong(others, scene, [name]) else False

    small = [scene for scene in diagnosis.scenes if scene.size() <= CHEAP]
    counted = list(filter(explains, small)) or list(filter(explains, diagnosis.scenes))
    if counted:
        scene, name = _smallest_example(diagnosis, counted, [explains_alone, explains])
        trigger = find_trigger(scene, differs, variant.protocol, bisect=False).sentences
    elif counted := [s for s in probed if comparison.answers(s) and moves(s)]:
        scene, trigger = min(counted, key=Scene.size), ()
        name = moves(scene)[0]
    else:
        return None
    kind: FindingKind = "mistake" if isinstance(cause, Mistake) else "convention"
    words = explanation(cause, variant)
    if causes.is_rounding(cause) and rounding_explains(comparison, others, scene, name):
        kind, words = "rounding", f"{words} {FLIP}"
    if exceptions := sum(_is_exception(diagnosis, others, each) for each in small):
        words += f" It does not always: {exceptions:,} of the scenes are exceptions."
    return diagnosis.finding(
        scene,
        name,
        [causes.label(each) for each in alike],
        counted,
        words,
        others,
        kind=kind,
        exceptions=exceptions,
        trigger=trigger,
        stage=causes.stage(cause),
        clause=causes.clause(cause),
    )


def _is_exception(diagnosis: Diagnosis, others: Variant, scene: Scene) -> bool:
    """Return whether the evaluator answers a scene as if it lacked a cause that it has elsewhere.

    ``others`` is the protocol with every found cause but that one. A scene whose answer rests on
    ties or on rounding is no exception.
    """
    comparison, variant = diagnosis.comparison, diagnosis.variant
    wrong = [n for n in comparison.wrong(variant, scene) if not diagnosis.is_tie_order(scene, n)]
    if not wrong or any(comparison.wrong(each, scene, wrong) for each in (diagnosis.base, others)):
        return False
    return not near_a_threshold(variant, scene)


def _smallest_example(
    diagnosis: Diagnosis, scenes: Sequence[Scene], tests: Sequence[Shows]
) -> tuple[Scene, str]:
    """Shrink a scene that shows a finding, and return it with the name of the value to quote.

    Each of ``tests`` names the values in which a scene shows it. The first test that any of the
    scenes passes is used, so the clearest should come first.
    """

    def passes(shows: Shows, scene: Scene) -> bool:
        """Return whether a scene is valid, gets an answer, and passes the test."""
        is_usable = is_valid(scene, diagnosis.variant.protocol) and diagnosis.comparison.answers(
            scene
        )
        return is_usable and bool(shows(scene))

    by_size = sorted(scenes, key=Scene.box_count)
    for shows in tests:
        if (start := next(filter(shows, by_size), None)) is not None:
            scene = shrink(start, partial(passes, shows))
            return scene, min(shows(scene), key=lambda name: name != mean_of(name))
    raise AssertionError("the last test holds for every scene")


def zero_for_undefined(diagnosis: Diagnosis) -> Finding | None:
    """Report that the evaluator gives 0 for a metric with no ground truth, or return ``None``."""
    shows = diagnosis.zeros_for_undefined
    if not (counted := list(filter(shows, diagnosis.scenes))):
        return None
    return diagnosis.finding(
        *_smallest_example(diagnosis, counted, [shows]),
        [ZERO_FOR_UNDEFINED],
        counted,
        "It gives 0 for a metric that has no ground truth to find. That metric is undefined:"
        " None, NaN or -1.",
        kind="convention",
        stage="average",
        clause="evaluate.undefined",
    )


def any_tie_order(diagnosis: Diagnosis) -> Finding | None:
    """Report that the evaluator ranks equal scores in an unknown order, or return ``None``."""

    def shows(scene: Scene) -> list[str]:
        """Name the wrong values of a scene that some order of its ties would give."""
        return [
            name for name in diagnosis.wrong_values(scene) if diagnosis.is_tie_order(scene, name)
        ]

    def shows_alone(scene: Scene) -> list[str]:
        """Name those wrong values, but only if distinct scores put the whole scene right."""
        names = shows(scene)
        is_gone = names and diagnosis.differs("", with_distinct_scores(scene)) is False
        return names if is_gone else []

    if not diagnosis.any_tie_order or not (counted := list(filter(shows, diagnosis.scenes))):
        return None
    scene, name = _smallest_example(diagnosis, counted, [shows_alone, shows])
    return diagnosis.finding(
        scene,
        name,
        [ANY_TIE_ORDER],
        counted,
        "It takes equal scores in an order that no convention gives, such as that of an unstable"
        " sort, or of the list of images.",
        kind="convention",
        trigger=("goes away when no two scores are equal",) if shows_alone(scene) else (),
        stage="ranking",
        clause="ranking.ties",
    )
