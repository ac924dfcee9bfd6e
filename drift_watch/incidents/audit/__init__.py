"""Show the recorded decisions, and replay them to prove that each action followed."""
