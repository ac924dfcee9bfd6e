"""The jobs and assets that drift-watch adds to a project."""
