"""What a change to a project's code will do to its models and reports, before it is merged."""
