"""The Dagster side: assets, checks, jobs and sensors. No other package imports Dagster."""
