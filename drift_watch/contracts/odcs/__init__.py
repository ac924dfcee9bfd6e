"""Read an ODCS document into a contract's rules."""
