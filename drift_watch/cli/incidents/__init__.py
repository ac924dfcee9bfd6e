"""The commands that show, answer, audit and restate incidents."""
