"""Work out what a Python asset does with a column. Its source is parsed, never run."""
