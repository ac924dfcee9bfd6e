"""Describe a finding: what changed, its likely cause, and how grave it is."""
