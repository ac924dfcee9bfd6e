"""The default deciders: deterministic code that needs no key, network or download."""
