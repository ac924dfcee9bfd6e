"""The segments and periods of a model in which a change moves a total most."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from drift_watch.core.records import Record
from drift_watch.warehouse.adapters.base import Relation
from drift_watch.warehouse.columns import Column
from drift_watch.warehouse.privacy.names import identifies_people
from drift_watch.warehouse.privacy.policy import Privacy, shown
from drift_watch.warehouse.privacy.reasons import Reason
from drift_watch.warehouse.profiling.profile import MAX_VALUE_LENGTH, ColumnProfile, TableProfile

_MOST_COLUMNS = 6  # that are tried
_MOST_SEGMENTS = 50  # a column with more is no category
_MOST_DAYS = 92  # with more, months are compared
_MOST_SHOWN = 3
_NOISE = 1e-9

_Totals = dict[str | None, tuple[float, float]]  # by label: the base's and the head's


class Mover(Record):
    """One total within one segment or period."""

    by: str  # the column
    value: str | None
    is_period: bool
    measure: str | None  # None for the rows
    base: float
    head: float


def movers_of(
    base: Relation,
    head: Relation,
    measure: str | None,
    time_column: str | None,
    known: Callable[[str], Reason | None],
) -> tuple[Mover, ...]:
    """Of the time column, and of the category in which the change is most concentrated."""
    privacy = Privacy(known=known)
    both = [
        c
        for c in head.columns
        if (old := base.by_name.get(c.name.casefold())) and old.kind == c.kind
    ]
    plain = [c for c in both if not (known(c.name) or privacy.withholds(c.name))]
    times = [column for column in plain if column.kind == "time"]
    times.sort(key=lambda column: column.name.casefold() != (time_column or "").casefold())
    labels = [c for c in plain if c.kind in ("text", "boolean") and not identifies_people(c.name)]
    segments = {
        column.name: totals
        for column in labels[:_MOST_COLUMNS]
        if len(totals := _totals(base, head, column, measure)) > 1
        and not _may_be_personal(privacy, column, totals, head.columns)
    }
    found: list[Mover] = []
    for by in sorted(segments, key=lambda name: -_concentration(segments[name]))[:1]:
        found += _largest(by, segments[by], measure, is_period=False)
    for column in times[:1]:
        periods = _by_period(_totals(base, head, column, measure))
        found += _largest(column.name, periods, measure, is_period=True) if len(periods) > 1 else ()
    return tuple(found)


def _totals(base: Relation, head: Relation, by: Column, measure: str | None) -> _Totals:
    """Empty for text with too many values, none of which then leaves the warehouse."""
    sql, sides = head.adapter.dialect, []
    for number, side in enumerate((base, head)):
        own, column = side.by_name[by.name.casefold()], side.by_name.get((measure or "").casefold())
        label = sql.text(own.sql)
        if own.kind == "time":
            label = f"substr({sql.time_text(sql.in_utc(own, own.sql))}, 1, 10)"
        value = sql.double(sql.finite(column, column.sql) if measure and column else "1")
        sides.append(f"select {number} as side, {label} as label, {value} as v from {side.sql}")
    totals = ", ".join(f"{sql.total(f'case when side = {n} then v end')} as t{n}" for n in (0, 1))
    grouped = (
        f"select label, {totals}, count(*) over () as labels"
        f" from ({' union all '.join(sides)}) as both_sides group by label"
    )
    few = "" if by.kind == "time" else f" where labels <= {_MOST_SEGMENTS}"
    rows = head.adapter.execute(f"select label, t0, t1 from ({grouped}) as grouped{few}")
    return {row["label"]: (float(row["t0"] or 0), float(row["t1"] or 0)) for row in rows}


def _may_be_personal(
    privacy: Privacy, column: Column, totals: _Totals, beside: Sequence[Column]
) -> bool:
    values = dict.fromkeys(filter(None, totals), 1)
    columns = {each.name: ColumnProfile(kind=each.kind) for each in beside}
    columns[column.name] = ColumnProfile(kind=column.kind, distinct=len(values), values=values)
    profiles = [TableProfile(rows=len(totals), columns=columns)]
    is_recognised = column.name in (privacy.personal_in(profiles) | privacy.doubts_in(profiles))
    return is_recognised or any(len(value) > MAX_VALUE_LENGTH for value in values)


def _by_period(days: _Totals) -> _Totals:
    months: _Totals = defaultdict(lambda: (0, 0))
    for day, (base, head) in days.items():
        was, now = months[day and day[:7]]
        months[day and day[:7]] = was + base, now + head
    is_monthly = all(day.endswith("-01") for day in filter(None, days))
    return dict(months) if is_monthly or len(days) > _MOST_DAYS else days


def _concentration(totals: _Totals) -> float:
    """How far the change lies otherwise than the total does."""
    moved = sum(abs(head - base) for base, head in totals.values())
    size = sum(abs(base) for base, _ in totals.values()) or 1
    shares = (abs(head - base) / (moved or 1) - abs(base) / size for base, head in totals.values())
    return sum(share for share in shares if share > 0) if moved > _NOISE * size else -1


def _largest(by: str, totals: _Totals, measure: str | None, *, is_period: bool) -> Iterator[Mover]:
    ranked = sorted(
        totals, key=lambda label: (-abs(totals[label][1] - totals[label][0]), label or "")
    )
    for label in ranked[:_MOST_SHOWN]:
        base, head = totals[label]
        if abs(head - base) > _NOISE * abs(base):
            value = label if is_period or label is None else shown(label, by)
            yield Mover(
                by=by, value=value, is_period=is_period, measure=measure, base=base, head=head
            )
