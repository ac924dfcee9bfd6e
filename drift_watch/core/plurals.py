"""Counts with their nouns, in the singular or the plural."""


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    """Such as "1 row" or "1,200 rows". Give `nouns` if adding an s does not make the plural."""
    return f"{count:,} {noun if count == 1 else nouns or f'{noun}s'}"
