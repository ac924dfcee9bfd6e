"""Run the queries of a profile, and put their results together."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from drift_watch.profiles.columns import Column
from drift_watch.profiles.grouping import Grouping
from drift_watch.profiles.privacy import Privacy
from drift_watch.profiles.profile import MAX_VALUE_BYTES, ColumnProfile, TableProfile
from drift_watch.profiles.query import FEW_VALUES, SAMPLE_ROWS, ProfileQueries

Row = dict[str, Any]
Execute = Callable[[str], list[Row]]

_NARROW = 4  # columns: with so few, whole rows repeat by nature
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC).replace(tzinfo=None)


def profile_groups(
    execute: Execute, relation: str, columns: Sequence[Column], grouping: Grouping, privacy: Privacy
) -> list[TableProfile]:
    queries = ProfileQueries(relation, columns, grouping)
    sizes = {row["g"]: row["n"] for row in execute(queries.sizes())}
    strides = {g: _stride(rows) for g, rows in sizes.items() if rows > SAMPLE_ROWS}
    sampled_rows = sum(rows // strides.get(g, 1) for g, rows in sizes.items())
    for statement in queries.totals_and_sample(strides, sampled_rows):
        execute(statement)
    totals = {row["g"]: row for row in execute(queries.totals())}
    spoilt = [
        n for n in range(len(columns)) if any(_is_spoilt(t[f"c{n}"]) for t in totals.values())
    ]
    for row in execute(queries.finite_totals(spoilt)) if spoilt else ():
        for n in spoilt:
            totals[row["g"]][f"c{n}"] |= row[f"c{n}"]
    sampled = {row["g"]: row for row in execute(queries.duplicates())}
    lumpy = [g for g in strides if _is_lumpy(totals[g], sampled.get(g), strides[g], len(columns))]
    if lumpy:
        sampled |= {row["g"]: row for row in execute(queries.exact_duplicates(lumpy))}
    exact = {
        n: [g for g in strides if g in lumpy or totals[g][f"c{n}"]["distinct"] <= FEW_VALUES]
        for n in range(len(columns))
    }
    strides = {g: stride for g, stride in strides.items() if g not in lumpy}
    if any(exact.values()):
        execute(queries.exact_counts({n: groups for n, groups in exact.items() if groups}))

    by_group: dict[int, dict[str, ColumnProfile]] = defaultdict(dict)
    for n, column in enumerate(columns):
        counts = {row["g"]: row for row in execute(queries.frequencies(n, exact[n]))}
        estimated = strides.keys() - exact[n]
        for g, row in totals.items():
            fields = _column(column, row["n"], row[f"c{n}"], counts.get(g), g in estimated)
            by_group[g][column.name] = ColumnProfile(
                kind=column.kind, type=column.subtype, **fields
            )

    def table(g: int) -> TableProfile:
        if g not in totals:
            return TableProfile(
                rows=0, columns={c.name: ColumnProfile(kind=c.kind) for c in columns}
            )
        rows, sample = totals[g]["n"], sampled[g]
        duplicates = round(rows * (1 - sample["different"] / sample["n"]))
        return TableProfile(
            rows=rows,
            duplicates=duplicates,
            sample=sample["n"] if g in strides else None,
            columns={
                name: privacy.applied(name, column, rows, duplicates)
                for name, column in by_group[g].items()
            },
        )

    return [table(g) for g in range(grouping.groups)]


def _is_spoilt(total: Row) -> bool:
    """Whether NaN or an infinity, of numbers or of times, has got into a column's extremes."""
    return any(
        not math.isfinite(value)
        if isinstance(value, float)
        else getattr(value, "year", 0) in (1, 9999)
        for value in (total.get("min"), total.get("max"))
    )


def _deviation(total: Row, counts: Row, is_sampled: bool) -> float | None:
    """From all rows where enough digits survive the subtraction, and else from the sample."""
    if counts.get("mean_above") is None:
        return None
    mean, square = total["mean"], total["mean_square"]
    if not (is_sampled and math.isfinite(square) and square - mean * mean > 1e-6 * square):
        mean, square = counts["mean_above"], counts["mean_square_above"]
    return _rounded(math.sqrt(max(square - mean * mean, 0)), 7)


def _stride(rows: int) -> int:
    return int(2 ** math.ceil(math.log2(rows / SAMPLE_ROWS)))


def _is_lumpy(total: Row, sample: Row | None, stride: int, columns: int) -> bool:
    """Identical rows are sampled all or none, so where one may be frequent, all are counted."""
    rows = total["n"]
    if any(total[f"c{n}"]["distinct"] > 0.75 * rows for n in range(columns)):
        return False
    is_off = sample is None or abs(sample["n"] * stride - rows) > 0.04 * rows
    return is_off or columns <= _NARROW


def _column(column: Column, rows: int, total: Row, counts: Row | None, is_sampled: bool) -> Row:
    present = total["present"]
    fields: Row = {"nulls": rows - present}
    fields |= {name: _extreme(total.get(name), column) for name in ("min", "max")}
    # The last digits of a sum depend on the order of adding, and must not show.
    fields["mean"] = _rounded(total.get("mean"), 12)
    fields |= {name: int(total.get(name) or 0) for name in ("nans", "infinities")}
    if total.get("mean_epoch") is not None:
        fields["mean_time"] = _time(total["mean_epoch"], column)
    counted = counts["counted"] if counts else 0
    seen = counts["distinct_values"] if counts else 0
    if is_sampled:
        fields |= {"sample": counted, "distinct": min(max(total["distinct"], seen), present)}
    else:
        fields["distinct"] = seen
    if counts:
        fields |= {
            name: _rounded(counts.get(name), 7) for name in ("geometric_mean", "mean_length")
        }
        fields["std"] = _deviation(total, counts, is_sampled)
        fields["quantiles"] = counts.get("quantiles")
        for name in ("values", "shapes", "magnitudes", "hours"):
            if (labels := counts.get(f"{name}_labels")) is not None:
                pairs = list(zip(labels, counts[f"{name}_counts"], strict=True))
                if name == "values":
                    pairs = list(_worth_keeping(pairs, 0 if is_sampled else seen, counted))
                scale = present / counted
                fields[name] = (
                    dict(pairs) if scale == 1 else {k: round(n * scale) for k, n in pairs}
                )
    return fields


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
    if isinstance(value, date):
        return value.isoformat() + ("Z" if column.has_offset else "")
    return float(value) if isinstance(value, Decimal) else value


def _time(epoch_milliseconds: float, column: Column) -> str | None:
    try:
        moment = _EPOCH + timedelta(seconds=round(epoch_milliseconds / 1000))
    except OverflowError:
        return None
    return moment.isoformat() + ("Z" if column.has_offset else "")
