"""Replay candidate thresholds over a metric's history."""
