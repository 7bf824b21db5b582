"""Other libraries' objects as pgeda's, and back: pgmpy and IOHexperimenter."""
