"""The commands for contracts, the quarantine and rollouts."""
