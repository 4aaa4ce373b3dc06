"""The kinds of run, one a file. Each is a pure function that returns data, and never sees the bus."""
