"""The default search for a black box."""
