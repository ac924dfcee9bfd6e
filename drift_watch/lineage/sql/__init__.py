"""Work out what a SQL model does with each column of its inputs."""
