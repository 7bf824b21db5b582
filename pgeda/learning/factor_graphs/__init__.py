"""Learning factor graphs."""
