"""Remove old records, and the values of columns that have become personal."""
