"""The commands that set a project up and maintain it."""
