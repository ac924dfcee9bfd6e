"""Recognise a table with one row for each key in each period, and keep each key's figures.

A table of events has a unique key too. Its keys do not come back, so its rows are never kept.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from drift_watch.warehouse.profiling.profile import (
    KEY_SEPARATOR,
    MAX_ENTITIES,
    Entities,
    TableProfile,
)
from drift_watch.warehouse.profiling.query import NULL
from drift_watch.warehouse.profiling.sampled.sample import Sample, significant

_FEWEST = 3
_FEWEST_PAIRS = 20  # fewer events may differ in two columns by chance
_RECENT = 7
_RECURRING = 0.8
_MOST_IN_PAIRS = 5


def entities(
    sample: Sample, profile: TableProfile, earlier: Sequence[TableProfile]
) -> Entities | None:
    """Each key's figures, if the keys come back. `earlier` are the latest periods with rows."""
    if not (profile.rows == sample.rows and profile.rows <= 2 * MAX_ENTITIES):
        return None
    recent = earlier[-_RECENT:]
    # Once it is known, a key is followed through a period in which it is renamed or repeated.
    known = [each.entities.by for each in recent[-2:] if each.entities and each.entities.recurs]
    for by in dict.fromkeys([*known[-1:], *_candidates(sample, profile)]):
        if not set(by) <= sample.columns.keys() or any(profile.columns[c].personal for c in by):
            continue
        keys = _keys(sample, by)
        is_unique = _FEWEST <= len(set(keys)) == profile.rows
        recurs = is_unique and all(_recurs(name, profile, recent) for name in by)
        if (recurs or by in known) and len(set(keys)) <= MAX_ENTITIES:
            return _figures(sample, by, keys, recurs=recurs)
    return None


def _candidates(sample: Sample, profile: TableProfile) -> Iterator[tuple[str, ...]]:
    """Names before codes, and one column before two."""
    texts = [name for name in sample.columns if profile.columns[name].kind == "text"]
    codes = filter(sample.is_code, sample.numbers)
    names = [name for name in (*texts, *codes) if profile.columns[name].distinct > 1]
    yield from ((name,) for name in names if profile.columns[name].distinct + 1 >= profile.rows)
    if _FEWEST_PAIRS <= profile.rows <= MAX_ENTITIES:
        yield from combinations(names[:_MOST_IN_PAIRS], 2)


def _keys(sample: Sample, by: Sequence[str]) -> list[str]:
    rows = zip(*map(sample.labels, by), strict=True)
    return [KEY_SEPARATOR.join(part for part in row if part != NULL) for row in rows]


def _recurs(name: str, profile: TableProfile, recent: Sequence[TableProfile]) -> bool:
    now = profile.columns[name].hashes()
    alike = (
        abs(each.rows - profile.rows) <= (1 - _RECURRING) * profile.rows
        and len(now & each.columns[name].hashes()) >= _RECURRING * len(now)
        for each in recent
        if name in each.columns
    )
    return bool(now) and sum(alike) >= max(2, len(recent) / 2)


def _figures(sample: Sample, by: tuple[str, ...], keys: Sequence[str], *, recurs: bool) -> Entities:
    rows: Counter[str] = Counter()
    first: dict[str, int] = {}
    for position, (key, weight) in enumerate(zip(keys, sample.weights, strict=True)):
        rows[key] += int(weight)
        first.setdefault(key, position)
    order = sorted(first)
    positions = [first[key] for key in order]
    measures = ((name, x[positions]) for name, x in sample.numbers.items() if name not in by)
    return Entities(
        by=by,
        keys=tuple(order),
        recurs=recurs,
        repeated=tuple(n for n, key in enumerate(order) if rows[key] > 1),
        figures={name: significant(x, 10) for name, x in measures if not np.isnan(x).all()},
    )
