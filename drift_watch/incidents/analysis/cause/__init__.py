"""Find where a drift started, and the step at which rows were lost or multiplied."""
