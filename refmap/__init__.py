"""The executable specification of object-detection metrics.

The public names are listed in ``__init__.pyi``. Each is imported on first use, so that a command
loads only what it needs.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)
# `strategies` needs Hypothesis, which is optional, so `help` and `import *` must not load it.
__all__ = [name for name in _names if name != "strategies"]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
