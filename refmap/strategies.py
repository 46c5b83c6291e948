"""The aimed scenes of ``refmap check``, as Hypothesis strategies."""

from refmap.oracle.strategies import *  # noqa: F403
from refmap.oracle.strategies import __all__ as __all__
