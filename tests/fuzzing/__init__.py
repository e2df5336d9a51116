"""Fuzz targets. Each module has `seeds()`, valid inputs as bytes, and `check(data)`, which must hold for any bytes.

`scripts/fuzz.py` runs one under atheris, and `test_fuzzing.py` runs all on seeded mutations.
"""

import pkgutil
from importlib import import_module

NAMES = sorted(module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))


def target(name):
    return import_module(f"{__name__}.{name}")
