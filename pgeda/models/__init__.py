"""The function, network and sample types, and their pgmpy forms."""
