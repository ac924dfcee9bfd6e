"""Put the results of a profile's queries together."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import accumulate

from drift_watch.warehouse.columns import Column
from drift_watch.warehouse.privacy.policy import Seen
from drift_watch.warehouse.profiling import profile
from drift_watch.warehouse.profiling.passes import Measured, Row
from drift_watch.warehouse.profiling.query import TALLIES

_Tally = list[tuple[str, int]]  # each label and its rows, the most frequent first
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC).replace(tzinfo=None)
_TIME_SIGNS = re.compile(r"9+[-/.]9+[-/.]9+([ T]9+:[-+9:., ]+(Z|UTC|GMT|[AP]M|[ap]m)?)?")
_TOTALS = ("present", "distinct", "min", "max", "mean", "mean_square", "mean_epoch")


def profiles_from(
    measured: Measured, columns: Sequence[Column], groups: int
) -> list[tuple[profile.TableProfile, Seen]]:
    """Each group's profile, with nothing hidden yet, and the values that were seen in it."""

    def table(g: int) -> profile.TableProfile:
        if g not in measured.totals:
            empty = {column.name: profile.ColumnProfile(kind=column.kind) for column in columns}
            return profile.TableProfile(rows=0, columns=empty)
        rows, (compared, different) = measured.totals[g]["n"], measured.compared[g]

        return profile.TableProfile(
            rows=rows,
            duplicates=round(rows * (1 - different / compared)),
            sample=compared if compared < rows else None,
            columns={column.name: of_column(g, n) for n, column in enumerate(columns)},
        )

    def of_column(g: int, n: int) -> profile.ColumnProfile:
        column, row = columns[n], measured.totals[g]
        total = {field: row.get(f"c{n}_{field}") for field in (*_TOTALS, "nans", "infinities")}
        is_sampled = (g, n) in measured.estimated
        fields = _column(column, row["n"], total, measured.figures.get((g, n)), is_sampled)
        return profile.ColumnProfile(kind=column.kind, type=column.subtype, **fields)

    def seen(g: int) -> Seen:
        return {
            column.name: [entry.partition(":")[2] for entry in tally]
            for n, column in enumerate(columns)
            if (tally := measured.figures.get((g, n), {}).get("values_tally"))
        }

    return [(table(g), seen(g)) for g in range(groups)]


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
    fields["distinct"] = seen
    if is_sampled:
        fields |= {"sample": counted, "distinct": min(max(total["distinct"], seen), present)}
    if counts:
        fields["most_frequent"] = round(int(counts["most_frequent"]) * present / counted)
        fields["geometric_mean"] = _rounded(counts.get("geometric_mean"), 7)
        if column.kind == "text":
            fields["mean_length"] = _rounded(counts["mean_length"], 7)
            fields["max_length"] = counts["max_length"]
            fields["at_max_length"] = round(int(counts["at_max_length"]) * present / counted)
        fields["std"] = _deviation(total, counts, is_sampled)
        if counts.get("q0") is not None:
            fields["quantiles"] = [counts[f"q{n}"] for n in range(len(profile.QUANTILES))]
        for name in TALLIES:
            if entries := counts.get(f"{name}_tally"):
                is_fraction = name == "values" and column.kind == "number" and not column.is_integer
                pairs = _pairs(entries, is_fraction)
                if name == "values":
                    pairs = _worth_keeping(pairs, 0 if is_sampled else seen, counted)
                if name == "time_formats":
                    pairs = _time_formats(pairs)
                scale = present / counted
                fields[name] = {label: round(n * scale) for label, n in pairs} or (
                    {} if name == "values" else None
                )
    return fields


def _pairs(entries: Sequence[str], is_fraction: bool) -> _Tally:
    """Parse "n:label" entries. Each engine writes fractions its own way."""
    tally: Counter[str] = Counter()
    for entry in entries:
        count, _, label = entry.partition(":")
        tally[repr(float(label) + 0).removesuffix(".0") if is_fraction else label] += int(count)
    return sorted(tally.items(), key=lambda pair: (-pair[1], pair[0]))


def _time_formats(pairs: _Tally) -> _Tally:
    """Without what differs among times of one format: leading zeros, fractions, AM and PM."""
    formats: Counter[str] = Counter()
    for digits, count in pairs:
        if _TIME_SIGNS.fullmatch(digits):
            label = re.sub(r"(?<=:99)[.,]9+", "", digits).replace("9999", "YYYY", 1)
            formats[re.sub("9+", "9", label).replace("PM", "AM").replace("pm", "am")] += count
    return formats.most_common()


def _worth_keeping(pairs: _Tally, distinct: int, rows: int) -> _Tally:
    """Every value if they all fit, and otherwise only those that are frequent."""
    sizes = accumulate(len(label.encode()) + 10 for label, _ in pairs)
    fitting = pairs[: sum(size <= profile.MAX_VALUE_BYTES for size in sizes)]
    if len(fitting) == len(pairs) == distinct:
        return pairs
    return [(label, count) for label, count in fitting if count >= max(3, rows / 500)]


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
