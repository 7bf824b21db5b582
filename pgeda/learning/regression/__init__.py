"""Regression on products of contrasts, which finds its own terms. Fitness models and factor graphs share it."""
