"""Put the results of a profile's queries together."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from drift_watch.warehouse.columns import Column
from drift_watch.warehouse.privacy.policy import Privacy, Seen
from drift_watch.warehouse.profiling.passes import Measured, Row
from drift_watch.warehouse.profiling.profile import (
    MAX_VALUE_BYTES,
    QUANTILES,
    ColumnProfile,
    TableProfile,
)
from drift_watch.warehouse.profiling.query import TALLIES

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC).replace(tzinfo=None)
_TOTALS = ("present", "distinct", "min", "max", "mean", "mean_square", "mean_epoch")


def profiles_from(
    measured: Measured, columns: Sequence[Column], groups: int, privacy: Privacy
) -> list[TableProfile]:
    def table(g: int) -> TableProfile:
        if g not in measured.totals:
            empty = {column.name: ColumnProfile(kind=column.kind) for column in columns}
            return TableProfile(rows=0, columns=empty)
        rows, (compared, different) = measured.totals[g]["n"], measured.compared[g]
        duplicates = round(rows * (1 - different / compared))
        return TableProfile(
            rows=rows,
            duplicates=duplicates,
            sample=compared if compared < rows else None,
            columns={column.name: of_column(g, n) for n, column in enumerate(columns)},
        )

    def of_column(g: int, n: int) -> ColumnProfile:
        column, row = columns[n], measured.totals[g]
        total = {field: row.get(f"c{n}_{field}") for field in (*_TOTALS, "nans", "infinities")}
        is_sampled = (g, n) in measured.estimated
        fields = _column(column, row["n"], total, measured.figures.get((g, n)), is_sampled)
        return ColumnProfile(kind=column.kind, type=column.subtype, **fields)

    def seen(g: int) -> Seen:
        tallies = (
            measured.figures.get((g, n), {}).get("values_tally") for n in range(len(columns))
        )
        return {
            column.name: [entry.partition(":")[2] for entry in tally]
            for column, tally in zip(columns, tallies, strict=True)
            if tally
        }

    return privacy.protected([*map(table, range(groups))], [*map(seen, range(groups))])


def _deviation(total: Row, counts: Row, is_sampled: bool) -> float | None:
    """From all rows where enough digits survive the subtraction, and else from the sample."""
    if counts.get("mean_above") is None:
        return None
    mean, square = total["mean"], total["mean_square"]
    if not (is_sampled and math.isfinite(square) and square - mean * mean > 1e-6 * square):
        mean, square = counts["mean_above"], counts["mean_square_above"]
    return _rounded(math.sqrt(max(square - mean * mean, 0)), 7)


def _column(column: Column, rows: int, total: Row, counts: Row | None, is_sampled: bool) -> Row:
    present = total["present"]
    fields: Row = {"nulls": rows - present}
    fields |= {name: _extreme(total.get(name), column) for name in ("min", "max")}
    # The last digits of a sum depend on the order of adding, and must not show.
    fields["mean"] = _rounded(total.get("mean"), 12)
    fields |= {name: int(total.get(name) or 0) for name in ("nans", "infinities")}
    if total.get("mean_epoch") is not None:
        fields["mean_time"] = _time(total["mean_epoch"], column)
    counted = int(counts["counted"]) if counts else 0
    seen = counts["distinct_values"] if counts else 0
    if is_sampled:
        fields |= {"sample": counted, "distinct": min(max(total["distinct"], seen), present)}
    else:
        fields["distinct"] = seen
    if counts:
        fields["most_frequent"] = round(int(counts["most_frequent"]) * present / counted)
        fields["geometric_mean"] = _rounded(counts.get("geometric_mean"), 7)
        if column.kind == "text":
            fields["mean_length"] = _rounded(counts["mean_length"], 7)
        fields["std"] = _deviation(total, counts, is_sampled)
        if counts.get("q0") is not None:
            fields["quantiles"] = [counts[f"q{n}"] for n in range(len(QUANTILES))]
        for name in TALLIES:
            if entries := counts.get(f"{name}_tally"):
                is_fraction = name == "values" and column.kind == "number" and not column.is_integer
                pairs = _pairs(entries, is_fraction)
                if name == "values":
                    pairs = list(_worth_keeping(pairs, 0 if is_sampled else seen, counted))
                scale = present / counted
                fields[name] = (
                    dict(pairs) if scale == 1 else {k: round(n * scale) for k, n in pairs}
                )
    return fields


def _pairs(entries: Sequence[str], is_fraction: bool) -> list[tuple[str, int]]:
    """The most frequent first. Each engine writes fractions its own way."""
    tally: Counter[str] = Counter()
    for entry in entries:
        count, _, label = entry.partition(":")
        tally[repr(float(label) + 0).removesuffix(".0") if is_fraction else label] += int(count)
    return sorted(tally.items(), key=lambda pair: (-pair[1], pair[0]))


def _worth_keeping(
    pairs: list[tuple[str, int]], distinct: int, rows: int
) -> Iterator[tuple[str, int]]:
    """Every value if they all fit, and otherwise only those that are frequent."""
    sizes = [len(label.encode()) + 10 for label, _ in pairs]
    if len(pairs) == distinct and sum(sizes) <= MAX_VALUE_BYTES:
        yield from pairs
        return
    room = MAX_VALUE_BYTES
    for pair, size in zip(pairs, sizes, strict=True):
        room -= size
        if room < 0 or pair[1] < max(3, rows / 500):
            return
        yield pair


def _rounded(value: float | None, digits: int) -> float | None:
    return float(f"{value:.{digits}g}") if value is not None and math.isfinite(value) else None


def _extreme(value: object, column: Column) -> object:
    if isinstance(value, str):
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:  # before the year 1, or after 9999
            return None
        text = (moment.date() if column.type == "DATE" else moment).isoformat()
        return text + ("Z" if column.has_offset else "")
    if isinstance(value, Decimal):
        return int(value) if column.is_integer else float(value)
    return value


def _time(epoch_seconds: float, column: Column) -> str | None:
    try:
        moment = _EPOCH + timedelta(seconds=round(epoch_seconds))
    except OverflowError:
        return None
    return moment.isoformat() + ("Z" if column.has_offset else "")
