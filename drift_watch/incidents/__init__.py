"""The triage, and the life of the incident that it opens."""
