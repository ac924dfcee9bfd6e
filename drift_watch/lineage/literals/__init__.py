"""Find and mask the literals that code compares with a personal column."""
