"""An online shop, generated from a seed. One day a release sends `eur` for `EUR`."""
