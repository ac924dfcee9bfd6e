"""Decision models and language models as deciders, through pydantic-ai."""
