"""Private. From played games to Table 1 and its report."""
