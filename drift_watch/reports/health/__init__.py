"""The health of every watched table, and the incidents: in Dagster, a terminal, or a page."""
