"""Fitting a function to points and their values."""
