"""Telling which named protocol an evaluator implements."""

import itertools
from collections.abc import Mapping

from refmap.analysis.variants.variant import Variant
from refmap.conventions import Protocol
from refmap.oracle.diagnosis.causes import following
from refmap.oracle.diagnosis.comparison import Oracle
from refmap.oracle.diagnosis.gather import gather
from refmap.oracle.diagnosis.search import CauseSearch
from refmap.oracle.harness.evaluators import Evaluator
from refmap.oracle.scenes.generate import AIMS, generate
from refmap.protocols import COCO, VOC2012


def nearest(
    evaluator: Evaluator, protocols: Mapping[str, Protocol], seed: int, tolerance: float
) -> str:
    """The protocol that gives most of the evaluator's values, on two scenes of each aim."""
    oracle = Oracle(evaluator, COCO, tolerance)  # COCO's metrics include every other protocol's
    probes = [itertools.islice(generate(p, seed=seed), len(AIMS)) for p in (COCO, VOC2012)]
    answered = gather(oracle, itertools.chain(*probes)).compared

    def misfit(name: str) -> int:
        return sum(len(oracle.wrong(Variant(name, protocols[name]), scene)) for scene in answered)

    return min(protocols, key=misfit)


def implemented(search: CauseSearch, protocols: Mapping[str, Protocol]) -> tuple[str, ...]:
    """The protocols that, with the mistakes found, fit the evidence as well as anything does."""
    fits = {name: following(search.variant, protocol) for name, protocol in protocols.items()}
    alike = tuple(name for name, variant in fits.items() if search.behaves_alike(variant))
    is_telling = 2 * len(alike) < len(fits) or len(alike) == 1  # what fits most says nothing
    return alike if is_telling else ()
