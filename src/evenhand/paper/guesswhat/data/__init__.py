"""Private. The corpus: fetching it, reading it, and turning it into arrays."""
