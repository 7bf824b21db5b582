"""Local search on a known function: population annealing, clause weighting and exact moves of narrow sets."""

from pgeda.solvers.annealing.annealer import Annealer

__all__ = ["Annealer"]
