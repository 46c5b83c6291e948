"""The generated scenes as Hypothesis strategies. They need the ``strategies`` extra."""

from random import Random

from hypothesis import strategies

from refmap.conventions import Protocol
from refmap.lookup import ProtocolLike, get_protocol
from refmap.oracle.scenes.generate import GENERATORS, draw, find_generator
from refmap.oracle.scenes.scene import Scene

__all__ = ["Scene", "scenes"]


def _plain_scene(generator: str, rng: Random, protocol: Protocol) -> Scene:
    """Return one scene of a generator as plain documents, with any masks or poses already drawn."""
    return Scene(*draw(generator, rng, protocol).documents, generator)


def scenes(*generators: str, protocol: ProtocolLike = "coco") -> strategies.SearchStrategy[Scene]:
    """Make a strategy for the testing library Hypothesis, which draws scenes for an evaluator.

    A *generator* makes random scenes of one kind, such as ``"one-pair"``, ``"score-ties"`` or
    ``"crowds"``. Name the generators to draw from; the error for an unknown name lists them all. By
    default all are used, except those of unusual input such as an annotation id of 0. The scenes
    are fitted to the thresholds and limits of ``protocol``.

    Hypothesis makes every random choice, so it shrinks a failing scene as it does any value.

    >>> from hypothesis import find
    >>> find(scenes("one-pair"), lambda scene: True).box_count()
    2
    """
    for generator in generators:
        find_generator(generator)
    return strategies.builds(
        _plain_scene,
        strategies.sampled_from(generators or tuple(GENERATORS)),
        strategies.randoms(use_true_random=False),
        strategies.just(get_protocol(protocol)),
    )
