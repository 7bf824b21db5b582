"""Samples packed into bits, and the scores that are counted from them."""
