"""Read the user's data without getting in the way of their runs."""
