"""Enough of a partition to tell whether a rebuild changed it, in a few numbers."""

import math
from collections.abc import Collection
from datetime import datetime

from pydantic import Field

from drift_watch.core.periods import now
from drift_watch.core.records import Record
from drift_watch.warehouse.adapters.base import Relation
from drift_watch.warehouse.profiling.grouping import Grouping

_MODULUS = 2**31 - 1
_ROUNDING = 1e-12  # sums of fractions differ by this much with the order of adding
_STAMP_SECONDS = 2 * 86400  # a build's own date, in any zone, is at most this old


class WeightedFigures(Record):
    """Of fractions or times. Each row has a weight, so values that change places show."""

    count: int = 0
    total: float = 0
    size: float = 0
    least: float | None = None  # of times
    most: float | None = None

    def without_old_times(self, read_at: datetime) -> "WeightedFigures":
        """Only recent times can be a build's stamp, and an old one may be someone's birthday."""
        floor = read_at.timestamp() - 2 * _STAMP_SECONDS
        times = {"least": self.least, "most": self.most}
        old = {name: 0.0 for name, time in times.items() if time is not None and time < floor}
        return self.model_copy(update=old)


class Fingerprint(Record):
    rows: int = 0
    digest: int = 0  # of all other columns
    figures: dict[str, WeightedFigures] = Field(default_factory=dict)
    form: str = ""  # the columns hashed, and a sample of the hash, which an upgrade may change

    def differs_from(self, old: "Fingerprint", read_at: datetime) -> bool | None:
        """None if the two cannot be compared."""
        if self.rows != old.rows or not self.rows:
            return self.rows != old.rows
        if (self.form, self.figures.keys()) != (old.form, old.figures.keys()):
            return None
        return self.digest != old.digest or any(
            _has_changed(new, old.figures[name], read_at) for name, new in self.figures.items()
        )


def fingerprints(
    table: Relation, grouping: Grouping, ignored: Collection[str]
) -> list[Fingerprint]:
    """A fingerprint of each group of rows, leaving out the `ignored` columns."""
    sql = table.adapter.dialect
    kept = (c for c in table.columns if c.name.casefold() not in map(str.casefold, ignored))
    columns = {f"c{n}": c for n, c in enumerate(sorted(kept, key=lambda c: c.name))}
    apart = {a: c for a, c in columns.items() if c.is_float or c.kind == "time"}
    exact = [alias for alias in columns if alias not in apart]
    values = {alias: sql.text(sql.plain(columns[alias])) for alias in exact} | {
        alias: sql.finite(c, sql.plain(c)) if c.is_float else sql.epoch_of(c)
        for alias, c in apart.items()
    }
    listed = "".join(f", {value} as {alias}" for alias, value in values.items())
    rows = f"select {grouping.number} as g, 1 as one{listed}"
    rows += f" from {table.sql} where {grouping.where}"
    hashed = f"select own.*, {sql.row_hash(['one', *exact])} % {_MODULUS} as h from ({rows}) as own"
    weight = f"(abs({sql.double('h % 997')}) + 1)"
    sums = "".join(
        f", count({a}) as {a}_count, {sql.total(f'{a} * {weight}')} as {a}_total"
        f", {sql.total(f'abs({a}) * {weight}')} as {a}_size"
        + (f", min({a}) as {a}_least, max({a}) as {a}_most" if c.kind == "time" else "")
        for a, c in apart.items()
    )
    sample = f"max({sql.row_hash(['one'])}) as sample_hash"
    query = f"select g, count(*) as n, sum(h) as digest, {sample}{sums}"
    query += f" from ({hashed}) as hashed group by g"
    found = {
        row["g"]: Fingerprint(
            rows=row["n"],
            digest=int(row["digest"]),
            figures={c.name: _figures(row, alias) for alias, c in apart.items()},
            form=repr((row["sample_hash"], [columns[alias].name for alias in exact])),
        )
        for row in table.adapter.execute(query)
    }
    return [found.get(group, Fingerprint()) for group in range(grouping.groups)]


def _figures(row: dict[str, object], alias: str) -> WeightedFigures:
    given = {name: row.get(f"{alias}_{name}") for name in WeightedFigures.model_fields}
    return WeightedFigures.model_validate(
        {name: v for name, v in given.items() if v is not None and math.isfinite(float(str(v)))}
    ).without_old_times(now())


def _has_changed(new: WeightedFigures, old: WeightedFigures, read_at: datetime) -> bool:
    if new.least is not None and old.most is not None:
        is_stamped_by_the_build = new.least > max(old.most, read_at.timestamp() - _STAMP_SECONDS)
        if is_stamped_by_the_build:
            return False
    return new.count != old.count or abs(new.total - old.total) > _ROUNDING * old.size
