"""Asset checks: our badges, and the user's own checks."""
