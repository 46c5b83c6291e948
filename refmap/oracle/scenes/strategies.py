"""The aimed scenes as Hypothesis strategies. They need the ``strategies`` extra."""

from random import Random

from hypothesis import strategies

from refmap.conventions import Protocol
from refmap.lookup import ProtocolLike, get_protocol
from refmap.oracle.scenes.generate import AIMS, ODD_AIMS, draw, find_aim
from refmap.oracle.scenes.scene import Scene

__all__ = ["AIMS", "ODD_AIMS", "Scene", "scenes"]


def _finished(aim: str, rng: Random, protocol: Protocol) -> Scene:
    return Scene(*draw(aim, rng, protocol).documents, aim)


def scenes(*aims: str, protocol: ProtocolLike = "coco") -> strategies.SearchStrategy[Scene]:
    """Scenes of these aims, fitted to the protocol; by default, of all but the odd inputs.

    Hypothesis makes every choice of an aim, so it shrinks a failing scene as it does any value.
    """
    for aim in aims:
        find_aim(aim)
    return strategies.builds(
        _finished,
        strategies.sampled_from(aims or tuple(AIMS)),
        strategies.randoms(use_true_random=False),
        strategies.just(get_protocol(protocol)),
    )
