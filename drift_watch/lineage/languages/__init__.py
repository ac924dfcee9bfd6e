"""One analyzer for each language that a model can be written in."""
