"""Decide who is told of an incident and when, and send the messages."""
