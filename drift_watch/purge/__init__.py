"""Remove a column's values from the store once it has become personal."""
