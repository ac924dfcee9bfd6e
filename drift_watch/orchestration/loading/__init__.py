"""Read the user's definitions and config into a project."""
