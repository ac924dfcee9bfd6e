"""Recognise personal columns, and keep their values out of profiles."""
