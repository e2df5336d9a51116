"""Measure which of your instructions coding agents really load. `docs/api.md` describes these names."""

import lazy_loader

from heeded.model.release import __version__ as __version__

# `__init__.pyi` lists the names. Each is imported on first use, so that a command pays only for what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
