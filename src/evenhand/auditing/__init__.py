"""Reading a log into tables of scores, and taking those through the engine."""
