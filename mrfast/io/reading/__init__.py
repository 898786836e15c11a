"""Lists input files, cuts them into splits and reads their records."""
