"""Ancestral, Gibbs and importance sampling."""
