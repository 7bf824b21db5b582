"""Estimation-of-distribution algorithms whose search distributions are pgmpy models."""

import lazy_loader

from pgeda._core.version import __version__ as __version__

# The names are listed in __init__.pyi and load on first use, so that `import pgeda` is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
