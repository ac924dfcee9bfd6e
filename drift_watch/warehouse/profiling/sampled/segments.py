"""Break a period down by a few columns that have few values."""

from collections.abc import Iterator, Sequence

import numpy as np

from drift_watch.warehouse.privacy.names import identifies_people
from drift_watch.warehouse.profiling.profile import MAX_VALUES, Breakdown, TableProfile
from drift_watch.warehouse.profiling.query import NULL
from drift_watch.warehouse.profiling.sampled.sample import Floats, Sample, significant

MOST_COLUMNS = 4
MOST_SEGMENTS = 20
_RECENT = 5
_LEAST_SHARE, _FEWEST_ROWS = 0.015, 3


def breakdowns(
    sample: Sample, profile: TableProfile, named: Sequence[str], earlier: Sequence[TableProfile]
) -> dict[str, Breakdown]:
    """By the `named` columns, or else by those that split the rows best."""
    if named:
        wanted = {name.casefold() for name in named}
        chosen = [name for name in sample.columns if name.casefold() in wanted]
        chosen = [*filter(sample.has_labels, chosen)]
    else:
        chosen = _best(profile, [*_candidates(sample, profile)], earlier[-_RECENT:])
    is_null = {
        name: np.array(cells, object) == NULL
        for name, cells in sample.cells.items()
        if profile.columns[name].nulls
    }
    found = {
        name: _breakdown(sample, name, is_null, 0 if named else _LEAST_SHARE) for name in chosen
    }
    return {name: breakdown for name, breakdown in found.items() if breakdown.values}


def _candidates(sample: Sample, profile: TableProfile) -> Iterator[str]:
    for name in sample.columns:
        column = profile.columns[name]
        is_label = column.kind in ("text", "boolean") and column.fields is None
        has_few = not column.sensitive and 2 <= column.distinct <= MAX_VALUES
        if has_few and (is_label or sample.is_code(name)) and not identifies_people(name):
            yield name


def _best(
    profile: TableProfile, candidates: Sequence[str], recent: Sequence[TableProfile]
) -> list[str]:
    """Those with the most large values that recur. The ones in use come first."""
    least = max(_LEAST_SHARE * profile.rows, _FEWEST_ROWS)
    usual = {name for each in recent for name in each.segments or ()}
    splits = {}
    for name in candidates:
        before = [each.columns[name].values or {} for each in recent if name in each.columns]
        splits[name] = sorted(
            rows
            for value, rows in (profile.columns[name].values or {}).items()
            if rows >= least and 2 * sum(value in each for each in before) >= len(before)
        )
    # A code and its name split the rows alike, so one of them is enough.
    unlike: dict[tuple[int, ...], str] = {}
    for name in sorted(candidates, key=lambda name: (name not in usual, -len(splits[name]))):
        if len(splits[name]) >= (1 if name in usual else 2):
            unlike.setdefault(tuple(splits[name]), name)
    return list(unlike.values())[:MOST_COLUMNS]


def _breakdown(
    sample: Sample, by: str, is_null: dict[str, np.ndarray], least_share: float
) -> Breakdown:
    values, codes = np.unique(np.array(sample.labels(by), object), return_inverse=True)
    rows = np.bincount(codes, sample.weights)
    is_large = (rows >= max(least_share * sample.rows, _FEWEST_ROWS)) & (values != NULL)
    kept = [n for n in np.argsort(-rows, kind="stable") if is_large[n]][:MOST_SEGMENTS]

    def total(of: np.ndarray) -> Floats:
        return np.asarray(np.bincount(codes, sample.weights * of)[kept], float)

    def counts(flags: dict[str, np.ndarray]) -> dict[str, tuple[int, ...]]:
        totals = ((name, total(each)) for name, each in flags.items() if name != by)
        return {name: tuple(map(int, each)) for name, each in totals if each.any()}

    sizes = {}
    for name, numbers in sample.numbers.items():
        has_size = np.abs(numbers) > 0
        if name != by and has_size.any():
            logarithms = np.log(np.abs(np.where(has_size, numbers, 1)))
            counted = total(has_size)
            means = total(logarithms) / np.where(counted > 0, counted, np.nan)
            sizes[name] = significant(np.exp(means), 3)
    return Breakdown(
        values=tuple(values[kept]),
        rows=tuple(map(int, rows[kept])),
        sample=sample.rows,
        nulls=counts(is_null),
        zeros=counts({name: numbers == 0 for name, numbers in sample.numbers.items()}),
        sizes=sizes,
    )
