"""Small projects that the demo, the docs and the tests share."""
