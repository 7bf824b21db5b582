"""Exact and approximate inference on additively decomposed functions."""
