"""What is measured: the metrics, family by family, their daily history and thresholds on it."""
