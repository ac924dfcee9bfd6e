"""Estimate how wrong a number is, by evaluating SQL with and without a repair."""
