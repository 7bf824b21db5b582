"""Maximizing a known function: by elimination, by annealing, and the choice between them."""
