"""Read a file, as people really save them, into a table that can be profiled."""
