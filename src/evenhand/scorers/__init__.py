"""Private. Scores in [0, 1]: one protocol, one validator and one cache."""
