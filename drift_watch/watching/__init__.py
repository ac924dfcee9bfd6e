"""Keep each table's profiles up to date, and judge each new one."""
