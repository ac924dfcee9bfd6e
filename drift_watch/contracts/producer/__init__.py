"""The check that a producer runs in its CI."""
