"""Reading users' files and tables as they are, making swapped copies of them, and storing a rating study."""
