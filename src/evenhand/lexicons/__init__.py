"""Word lists and pronouns, kept as data, and the matching and swapping of their words in a text."""
