"""Measure a table's columns, with SQL that runs in the warehouse."""
