"""Measures of learned models."""
