"""What every other package builds on: errors, periods, records and wording."""
