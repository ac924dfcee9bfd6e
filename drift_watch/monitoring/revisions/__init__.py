"""Compare each period with its own last version. A difference between the two is a revision."""
