"""Reports on a project as a whole: commitments, coverage and backtests."""
