"""What each pandas operation does with the columns of its inputs."""
