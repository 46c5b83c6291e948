"""The generated test scenes of ``refmap check``, as Hypothesis strategies."""

from refmap.oracle.scenes.strategies import *  # noqa: F403
from refmap.oracle.scenes.strategies import __all__ as __all__
