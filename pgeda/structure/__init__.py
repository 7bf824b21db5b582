"""Factorizations of a known function, and discovery of an unknown one's structure."""
