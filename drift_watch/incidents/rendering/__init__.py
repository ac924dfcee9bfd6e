"""Show an incident as a note, a page, JSON and badges."""
