"""The conventions that explain a stage's answers."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from refmap.analysis.variants.variant import Variant
from refmap.conventions import CONVENTIONS, Protocol
from refmap.oracle.stages.probe import Observation

EVIDENCE = 24  # wrong answers, the smallest, that each change is first tried on
MOST_LEFT = 0.1  # of the wrong answers; changes that leave more may fit the others by chance


def fitting_changes(
    observed: Sequence[Observation], protocol: Protocol, reads: Sequence[str], tolerance: float
) -> list[dict[str, Any]]:
    """Changes that turn no right answer wrong, and that together explain nearly all the others."""
    distinct = {repr(each.request): each for each in observed if isinstance(each.answer, dict)}
    answers = [distinct[text] for text in sorted(distinct, key=len)]

    def wrong_under(changes: dict[str, Any], among: Sequence[Observation]) -> list[Observation]:
        variant = Variant("", replace(protocol, **changes))
        return [each for each in among if each.difference([variant], tolerance)]

    found: list[dict[str, Any]] = []
    made: dict[str, Any] = {}
    wrong = at_first = wrong_under(made, answers)
    while wrong:
        singles = [
            {name: value}
            for name in reads
            for value in CONVENTIONS[name].searched
            if name not in made and value != getattr(protocol, name)
        ]
        pairs = [a | b for a, b in combinations(singles, 2) if a.keys() != b.keys()]
        sample, candidates = wrong[:EVIDENCE], singles + pairs
        left = [len(wrong_under(made | changes, sample)) for changes in candidates]
        for place in sorted(range(len(left)), key=left.__getitem__)[:4]:
            changes = candidates[place]
            if left[place] < len(sample) and set(now := wrong_under(made | changes, answers)) < set(
                wrong
            ):
                # The two of a pair are two causes if each explains something alone.
                apart = [{name: value} for name, value in changes.items()]
                each_helps = all(left[candidates.index(one)] < len(sample) for one in apart)
                found += apart if each_helps else [changes]
                made, wrong = made | changes, now
                break
        else:
            break
    return found if len(wrong) <= MOST_LEFT * len(at_first) else []
