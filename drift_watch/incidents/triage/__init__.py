"""Take a drift through the five decisions, and down the lineage."""
