"""The commands for commitments, corrections, coverage and backtests."""
