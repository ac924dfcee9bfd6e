"""The note: what someone woken at night needs to know about an incident."""
