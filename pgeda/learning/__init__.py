"""Learning Bayesian networks and factor graphs from samples."""
