"""Repeated runs, population sizing and the papers' experiments."""
