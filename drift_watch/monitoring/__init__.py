"""Keep each watched table's profiles up to date, and evaluate each new one."""
