"""What dagster-dbt's assets and runs tell us."""
