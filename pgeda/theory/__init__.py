"""The papers' theorems: factorizations, infinite populations, bounds and probing."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["bounds"])
