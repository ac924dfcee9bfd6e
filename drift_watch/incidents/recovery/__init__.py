"""Hold builds, restate affected partitions, and log the corrections."""
