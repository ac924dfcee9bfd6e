"""The five typed decisions: their inputs, their thresholds, and the actions that follow."""
