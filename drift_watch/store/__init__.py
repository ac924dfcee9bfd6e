"""Tables, migrations and transactions. What the records mean is decided elsewhere."""
