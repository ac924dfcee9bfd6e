"""The store: its tables, migrations, transactions, task queue and audit log."""
