"""What logic does with a column, and the graph along which drift travels."""
