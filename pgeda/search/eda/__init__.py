"""The named algorithms: one loop, and its parts."""
