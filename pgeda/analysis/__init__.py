"""Checks of the papers' theorems, and measures of learned models."""
