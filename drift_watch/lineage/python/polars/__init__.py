"""What Polars does with expressions and frames."""
