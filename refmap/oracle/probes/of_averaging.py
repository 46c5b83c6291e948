"""Probes of how an evaluator turns hits and misses into AP, and APs into one number."""

from refmap.oracle.probes.bench import Bench, Question, hit, miss, slot, truth
from refmap.oracle.scenes.scene import Scene


def _ranked_scene(bench: Bench, outcomes: str, objects: int) -> Scene:
    """Build a scene of so many objects, with a detection for each letter: T a hit, and F a miss."""
    parts = [(hit if letter == "T" else miss)(n) for n, letter in enumerate(outcomes)]
    parts += [truth(slot(len(outcomes) + n)) for n in range(objects - outcomes.count("T"))]
    return bench.scene(*parts, first_hit=False, last_hit=False)


def curve(bench: Bench) -> Question:
    """Probe how AP is integrated, with curves that dip, start with a miss, and stop early.

    Their recalls lie off the recall levels, so that rounding plays no part.
    """
    rankings = [("TFFTTFT", 7), ("FTTFTFF", 13), ("FFTTTTFT", 9), ("TTFT", 3)]
    rankings.append(("FT", 11))  # it ends under 0.01 short of a level, which a short ramp reaches
    return Question([[_ranked_scene(bench, *ranking) for ranking in rankings]], by_value=True)


def recall_levels(bench: Bench) -> Question:
    """Probe how the recall levels are rounded, with curves that fall exactly on those levels."""
    rankings = [("TF" * 10, 10), ("TF" * 20, 20), ("TF" * 49, 50)]
    rankings += [("T" * 40 + "TF" * 29, 100), ("T" * 80 + "TF" * 10, 100)]
    return Question([[_ranked_scene(bench, *ranking) for ranking in rankings]], by_value=True)


def means(bench: Bench) -> Question:
    """Probe whether classes are pooled or images averaged, by moving boxes between them."""

    def scene(image: int = 1, label: int = 1) -> Scene:
        moved = miss(0, image, label), hit(1, image, label), truth(slot(2), image, label)
        return bench.scene(*moved, hit(3, image=2), hit(4, label=2), hit(5))

    return Question([[scene(), scene(label=2), scene(image=2)]])


def empty_classes(bench: Bench) -> Question:
    """Probe which classes enter the mean, with a class that lacks objects, detections or both."""
    found = hit(0), truth(slot(1))
    alone = bench.scene(*found)
    others = [
        [],
        miss(2, label=2),
        truth(slot(2), label=2),
        truth(slot(2), label=2) + miss(3, label=2),
    ]
    scenes = [alone, *(bench.scene(*found, other, classes=2) for other in others)]
    # Equal answers cannot tell -1 from another constant, but only -1 takes a mean below 0.
    no_hit = bench.scene(truth(slot(0)), miss(1), miss(2, label=2), first_hit=False, last_hit=False)
    comparison = bench.comparison
    given = comparison.actual(no_hit) if comparison.answers(no_hit) else {}
    is_negative = (given.get(comparison.metrics[0]) or 0) < 0
    return Question([scenes], {} if is_negative else {"averages-minus-one": [None]})
