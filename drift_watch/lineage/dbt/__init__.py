"""The lineage of a dbt project, from its manifest and catalog."""
