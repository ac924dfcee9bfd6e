"""Whether partitions were published on time, and never corrected."""
