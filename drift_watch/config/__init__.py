"""The config: what can be set, and how a file is read."""
