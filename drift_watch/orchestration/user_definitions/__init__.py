"""Adjust the user's definitions, so that they behave as they did without ours."""
