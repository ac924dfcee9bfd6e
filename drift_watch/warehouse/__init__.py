"""Read data where it is, in a warehouse or a file, and profile it."""
