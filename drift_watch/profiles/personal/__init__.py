"""Tell personal columns by their markings, their names and the look of their values."""
