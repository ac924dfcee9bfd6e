"""Check one batch against the rules of its contract."""
