"""Everything that is Dagster: assets, badges, jobs, sensors and the schedule."""
