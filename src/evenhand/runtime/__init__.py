"""What every command needs from the machine: files, runs, options, settings, SQLite, progress and Ray."""
