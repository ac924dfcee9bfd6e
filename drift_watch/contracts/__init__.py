"""Data contracts in the Open Data Contract Standard, and the ways to enforce them."""
