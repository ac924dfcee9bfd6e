"""Work out which partitions an incident affects, and how wrong they are."""
