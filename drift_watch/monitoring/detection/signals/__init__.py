"""Turn a table's profiles into series of numbers that can be tested."""
