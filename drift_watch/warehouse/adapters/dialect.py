"""The few words of a profile's SQL on which engines differ. These are the standard ones."""

from collections.abc import Sequence
from datetime import UTC, datetime

from drift_watch.warehouse.columns import Column, literal, quote

UNICODE_CLASSES = (r"\p{Lu}", r"[\p{Ll}\p{Lo}\p{Lm}\p{Lt}\p{M}]", r"\p{N}")


class Dialect:
    name = "duckdb"  # by which its SQL is parsed
    double_type = "double precision"
    text_type = "varchar"
    # Capitals, other letters and digits. Here all that is not ASCII counts as a letter.
    letter_classes = ("[A-Z]", "[^ -`{-~[:space:]]", "[0-9]")

    def quote(self, name: str) -> str:
        return quote(name)

    def identifier(self, name: str) -> str:
        """The name of a column, as the user's SQL would find it."""
        return self.quote(name)

    def literal(self, text: str) -> str:
        return literal(text)

    def double(self, value: str) -> str:
        return f"cast({value} as {self.double_type})"

    def text(self, value: str) -> str:
        return f"cast({value} as {self.text_type})"

    def timestamp(self, value: str) -> str:
        """Without an offset."""
        return f"cast({value} as timestamp)"

    def in_utc(self, column: Column, value: str) -> str:
        """Without an offset, and in UTC if the column has one. Queries run in that zone."""
        return self.timestamp(value)

    def instant(self, moment: datetime) -> str:
        return f"cast('{moment.astimezone(UTC).isoformat(' ')}' as timestamp with time zone)"

    def plain(self, column: Column) -> str:
        """In a type that every later step can handle alike."""
        if column.type == "FLOAT":  # through text, so that 0.1 does not become 0.10000000149
            return self.double(self.text(column.sql))
        if column.kind == "time" and column.type != "DATE":
            return self.in_utc(column, column.sql)
        is_plain = column.kind in ("number", "time", "boolean") or column.type == "VARCHAR"
        return column.sql if is_plain else self.text(column.sql)

    def finite(self, column: Column, value: str) -> str:
        """The value, or null for NaN and the infinities. Everywhere, NaN is the largest number."""
        if column.is_float:
            return f"case when abs({value}) < {self.double(repr('inf'))} then {value} end"
        return value

    def time_text(self, value: str) -> str:
        """In ISO 8601."""
        return self.text(value)

    def epoch_seconds(self, value: str) -> str:
        return self.double(f"extract(epoch from {value})")

    def epoch_of(self, column: Column) -> str:
        """A time without an offset is taken as UTC."""
        return self.epoch_seconds(self.in_utc(column, column.sql))

    def mean(self, value: str, *, is_exact: bool = False) -> str:
        return f"avg({self.double(value)})"

    def total(self, value: str) -> str:
        return f"sum({value})"

    def square(self, value: str) -> str:
        return f"{value} * {value}"

    def log10(self, value: str) -> str:
        return f"log10({value})"

    def distinct(self, value: str) -> str:
        return f"approx_count_distinct({value})"

    def replace_all(self, value: str, pattern: str, by: str) -> str:
        return f"regexp_replace({value}, {self.literal(pattern)}, '{by}')"

    def row_hash(self, names: Sequence[str]) -> str:
        """An integer of 64 bits."""
        return f"hash({', '.join(names)})"

    def largest_tallies(self, rows: str, most: int) -> str:
        """Of `rows(g, k, label, n)`, the largest for each g and k, as an array of "n:label"."""
        place = "row_number() over (partition by g, k order by n desc, label) as place"
        entry = f"{self.text('n')} || ':' || label"
        return (
            f"select g, k, array_agg({entry}) as tally"
            f" from (select g, k, label, n, {place} from {rows}) as ranked"
            f" where place <= {most} group by g, k"
        )
