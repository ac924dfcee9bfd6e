"""Is it unusual? Pure functions of profiles."""
