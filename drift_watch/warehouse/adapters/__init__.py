"""One adapter for each kind of warehouse. Each imports its driver only when it is used."""
