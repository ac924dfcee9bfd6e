"""Check what a column's documentation claims against its profiles."""
