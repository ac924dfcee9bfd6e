"""Write, audit, publish. A batch that breaks its contract stays in quarantine."""
