"""Private. Users' files and tables: reading them as they are, swapped copies of them, and a study's store."""
