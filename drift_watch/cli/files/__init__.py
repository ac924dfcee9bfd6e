"""The commands that read a file, with no project."""
