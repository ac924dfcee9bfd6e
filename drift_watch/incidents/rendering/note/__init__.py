"""The note: what someone who is woken at night needs to know about an incident."""
