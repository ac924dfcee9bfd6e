"""Find out from a query log who reads a table, and which of its columns."""
