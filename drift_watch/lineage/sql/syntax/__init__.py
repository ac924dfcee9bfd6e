"""Parse SQL, and list the syntax and functions that are understood."""
