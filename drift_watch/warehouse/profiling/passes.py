"""How an engine goes over the rows, to run the queries of a profile."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from drift_watch.warehouse.profiling.query import FEW_VALUES, SAMPLE_ROWS, ProfileQueries

Row = dict[str, Any]
Execute = Callable[[str], list[Row]]
Reusable = Callable[[str], AbstractContextManager[str]]

_MOST_COLUMNS = 60  # in one query: Spark groups by 64 at most, and Postgres selects 1,664


@dataclass
class Measured:
    """By group, and then by the position of a column."""

    totals: dict[int, Row] = field(default_factory=dict)
    figures: dict[tuple[int, int], Row] = field(default_factory=dict)
    estimated: set[tuple[int, int]] = field(default_factory=set)  # figures that rest on a sample
    # The rows that were compared for duplicates, and how many of them differ.
    compared: dict[int, tuple[int, int]] = field(default_factory=dict)

    def add_figures(self, rows: Sequence[Row]) -> None:
        self.figures |= {(row["g"], row["k"]): row for row in rows}

    def has_few_values(self, group: int, position: int) -> bool:
        return bool(self.totals[group][f"c{position}_distinct"] <= FEW_VALUES)


def strides_for(sizes: dict[int, int]) -> dict[int, int]:
    """For each group that is too large to be its own sample: one row in how many."""
    large = {g: rows for g, rows in sizes.items() if rows > SAMPLE_ROWS}
    return {g: int(2 ** math.ceil(math.log2(rows / SAMPLE_ROWS))) for g, rows in large.items()}


def in_two_scans(execute: Execute, reusable: Reusable, queries: ProfileQueries) -> Measured:
    """For a warehouse, in which nothing may be written: the totals, and then all the counts."""
    measured = Measured()
    for number, positions in enumerate(_batches(queries)):
        repeats = "" if number else "count(distinct h) as different, "
        rows = queries.rows if number else queries.hashed_rows
        totals = queries.totals(positions, finite=True)
        for row in execute(f"select g, count(*) as n, {repeats}{totals} from {rows} group by g"):
            measured.totals.setdefault(row["g"], {}).update(row)
    measured.compared = {g: (row["n"], row["different"]) for g, row in measured.totals.items()}
    # Identical rows are sampled all or none, so where many repeat, all are counted.
    strides = strides_for({g: n for g, (n, unlike) in measured.compared.items() if 2 * unlike > n})
    for positions in _batches(queries):
        wanted = {}
        for n in positions:
            sampled = {g: s for g, s in strides.items() if not measured.has_few_values(g, n)}
            measured.estimated |= {(g, n) for g in sampled}
            wanted[n] = queries.is_sampled(sampled)
        rows = queries.rows if set(wanted.values()) == {"true"} else queries.hashed_rows
        with reusable(queries.counts(rows, wanted)) as counts:
            measured.add_figures(execute(queries.figures(counts, positions)))
    return measured


def _batches(queries: ProfileQueries) -> Iterator[range]:
    count = len(queries.columns)
    return (range(n, min(n + _MOST_COLUMNS, count)) for n in range(0, count, _MOST_COLUMNS))
