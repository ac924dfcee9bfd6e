"""Compare two versions of a contract, and tell when a change may ship."""
