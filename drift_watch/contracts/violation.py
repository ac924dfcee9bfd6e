"""A rule that data breaks."""

from drift_watch.core.records import Record


class Violation(Record):
    column: str | None  # None for a rule of the table
    rule: str
    rows: int
    blocks: bool = True
    message: str
    values: tuple[str, ...] = ()  # some that break it; none if the column is sensitive
    samples: tuple[dict[str, str | None], ...] = ()

    def __str__(self) -> str:
        found = f" Found: {', '.join(map(repr, self.values))}." if self.values else ""
        return f"{f'{self.column}: ' if self.column else ''}{self.message}{found}"
