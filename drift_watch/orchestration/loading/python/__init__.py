"""Find a Python asset's code, and what its resources and config add to it."""
