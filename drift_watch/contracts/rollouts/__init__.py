"""Bring a legacy table under contract: describe it, list its readers, enforce, and move."""
