"""Importing one module of a large package, without the frameworks that the rest of it needs."""

import importlib
import sys
from importlib.util import find_spec, module_from_spec
from unittest.mock import MagicMock

import numpy as np

# Several packages still use these names, which NumPy has removed.
REMOVED = {"float_": np.float64, "NAN": np.nan, "trapz": np.trapezoid, "in1d": np.isin}
for old, new in REMOVED.items():
    vars(np).setdefault(old, new)


def import_alone(name, *unused, **stand_ins):
    """Import a module without running the `__init__.py` of the packages that hold it.

    The modules named in `unused` are imported by it but play no part in the metric, so each is a
    mock during the import. `stand_ins` are attributes of those mocks.
    """
    if name in sys.modules:
        return sys.modules[name]
    parts = name.split(".")
    for depth in range(1, len(parts)):
        if (parent := ".".join(parts[:depth])) not in sys.modules:
            sys.modules[parent] = module_from_spec(find_spec(parent))
    mocked = [module for module in unused if module not in sys.modules]
    sys.modules.update({module: MagicMock(**stand_ins) for module in mocked})
    try:
        return importlib.import_module(name)
    finally:
        for module in mocked:
            del sys.modules[module]
