"""The daily history of each metric, and the user's own thresholds on it."""
