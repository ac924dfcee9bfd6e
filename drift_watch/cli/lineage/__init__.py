"""The commands that follow a column through the lineage."""
