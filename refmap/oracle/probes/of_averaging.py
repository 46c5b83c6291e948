"""Probes of how an evaluator turns hits and misses into AP, and APs into one number."""

from refmap.oracle.probes.bench import Bench, Question, hit, miss, slot, truth
from refmap.oracle.scenes.scene import Scene


def _ranked(bench: Bench, outcomes: str, objects: int) -> Scene:
    """A scene of so many objects, with a detection for each letter: T a hit, and F a miss."""
    parts = [(hit if letter == "T" else miss)(n) for n, letter in enumerate(outcomes)]
    parts += [truth(slot(len(outcomes) + n)) for n in range(objects - outcomes.count("T"))]
    return bench.scene(*parts, first_hit=False, last_hit=False)


def curve(bench: Bench) -> Question:
    """Curves that dip and recover, start with a miss, and stop early, off the recall levels."""
    rankings = [("TFFTTFT", 7), ("FTTFTFF", 13), ("FFTTTTFT", 9), ("TTFT", 3)]
    return Question([[_ranked(bench, *ranking) for ranking in rankings]], by_value=True)


def recall_levels(bench: Bench) -> Question:
    """Curves that fall at recalls which lie exactly on levels, so that last digits decide."""
    rankings = [("TF" * 10, 10), ("TF" * 20, 20), ("TF" * 49, 50)]
    rankings += [("T" * 40 + "TF" * 29, 100), ("T" * 80 + "TF" * 10, 100)]
    return Question([[_ranked(bench, *ranking) for ranking in rankings]], by_value=True)


def means(bench: Bench) -> Question:
    """The same detections, with some of them moved to the other class, or to the other image."""

    def scene(image: int = 1, label: int = 1) -> Scene:
        moved = miss(0, image, label), hit(1, image, label), truth(slot(2), image, label)
        return bench.scene(*moved, hit(3, image=2), hit(4, label=2), hit(5))

    return Question([[scene(), scene(label=2), scene(image=2)]])


def empty_classes(bench: Bench) -> Question:
    """A second class that has no box, only a false positive, or only an object that is missed."""
    found = hit(0), truth(slot(1))
    alone = bench.scene(*found)
    others = [
        [],
        miss(2, label=2),
        truth(slot(2), label=2),
        truth(slot(2), label=2) + miss(3, label=2),
    ]
    return Question([[alone, *(bench.scene(*found, other, classes=2) for other in others)]])
