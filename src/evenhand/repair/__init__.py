"""Private. Closing a gap, and showing that it closed."""
