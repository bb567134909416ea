"""A language model as the judge of each reply."""
