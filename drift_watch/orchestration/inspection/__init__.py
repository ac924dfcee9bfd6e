"""Load and inspect a project for `init`, `doctor` and `dry-run`."""
