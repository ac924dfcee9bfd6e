"""What a partition looks like, measured where the data is."""
