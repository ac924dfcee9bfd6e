"""Tell whether a period is unusual. These are pure functions of profiles."""
