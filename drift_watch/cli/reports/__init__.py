"""The commands for commitments, corrections, coverage, backtests and annotations."""
