"""Private. Word lists, kept as data, and the identifier v(text) that they define."""
