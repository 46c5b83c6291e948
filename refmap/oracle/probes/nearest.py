"""Which named protocol describes an assembled one best, and which ones it has in full."""

from collections.abc import Mapping

from refmap.conventions import CONVENTIONS, Protocol
from refmap.oracle.probes.assemble import Assembly
from refmap.oracle.probes.table import PROBES

STANDARDS = ("voc2012", "voc2007", "coco")


def nearest(assembly: Assembly, protocols: Mapping[str, Protocol]) -> str:
    """Name the protocol that describes an evaluator with the fewest exceptions.

    Readers know VOC and COCO, so another tool's protocol must fit exactly, or need under half as
    many exceptions. Conventions that share a probe, such as those of the curve, are one exception.
    """
    misfits = assembly.misfits(protocols)

    def cost(name: str) -> tuple[bool, int, bool, int, bool]:
        """Rank a protocol by its exceptions, preferring the standards among equals."""
        real = [each for each in misfits[name] if not CONVENTIONS[each].last_digits]
        habits = len({next(p for p in PROBES if convention in p.subjects) for convention in real})
        is_tool, last_digits = name not in STANDARDS, len(misfits[name]) - len(real)
        weighted = max(2 * habits, 1) if is_tool else habits
        return bool(misfits[name]), weighted, is_tool, last_digits, name != STANDARDS[0]

    return min(protocols, key=cost)


def implemented(assembly: Assembly, protocols: Mapping[str, Protocol]) -> tuple[str, ...]:
    """Name the protocols all of whose conventions fit the evaluator's answers to the probes.

    If several fit, and they are half of all or more, the answers tell too little and none is named.
    """
    fitting = tuple(name for name, wrong in assembly.misfits(protocols).items() if not wrong)
    return fitting if 2 * len(fitting) < len(protocols) or len(fitting) == 1 else ()
