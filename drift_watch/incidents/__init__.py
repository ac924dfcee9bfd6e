"""An incident, from the triage that opens it until it is settled."""
