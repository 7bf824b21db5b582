"""Checks of the papers' theorems, and measures of learned models."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["bounds"])
