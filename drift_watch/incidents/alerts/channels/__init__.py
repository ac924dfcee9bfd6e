"""The ways to reach a person. To add one, subclass `AlertChannel` and list it in `registry`."""
