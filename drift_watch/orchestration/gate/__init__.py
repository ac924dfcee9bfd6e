"""The gate inside an asset's step."""
