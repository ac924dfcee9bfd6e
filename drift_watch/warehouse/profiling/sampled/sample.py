"""A period's sample of rows, as the warehouse sends it. It is only ever held in memory."""

from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from drift_watch.warehouse.columns import Column
from drift_watch.warehouse.privacy.names import names_a_code
from drift_watch.warehouse.profiling.query import NULL, SEPARATOR

Floats = NDArray[np.float64]


class Sample:
    """Identical rows come once, and `weights` says how many each stands for."""

    def __init__(self, entries: Sequence[str], columns: Sequence[Column]) -> None:
        counts, rows = zip(*(entry.split(":", 1) for entry in sorted(entries)), strict=True)
        cells = zip(*(row.split(SEPARATOR) for row in rows), strict=True)
        self.weights: Floats = np.array(counts, float)
        self.rows = int(self.weights.sum())
        self.columns = {column.name: column for column in columns}
        self.cells: dict[str, tuple[str, ...]] = dict(zip(self.columns, cells, strict=True))

    @property
    def texts(self) -> list[str]:
        """The columns that may have objects in them."""
        return [name for name, column in self.columns.items() if column.may_be_nested]

    @cached_property
    def figures(self) -> dict[str, Floats]:
        """The numbers, and the times in seconds. NaN is null, withheld or not finite."""
        kinds = ("number", "time")
        names = (name for name, column in self.columns.items() if column.kind in kinds)
        return {name: _floats(self.cells[name]) for name in names}

    @cached_property
    def numbers(self) -> dict[str, Floats]:
        return {n: x for n, x in self.figures.items() if self.columns[n].kind == "number"}

    def has_labels(self, name: str) -> bool:
        """Whether it is text, booleans or whole numbers. pandas makes those floats for a null."""
        if name in self.numbers:
            return not (self.numbers[name] % 1 > 0).any()
        return self.columns[name].kind in ("text", "boolean")

    def is_code(self, name: str) -> bool:
        """Whether its numbers name things."""
        return name in self.numbers and names_a_code(name) and self.has_labels(name)

    def labels(self, name: str) -> Sequence[str]:
        """Each row's value as text, with `NULL` for none."""
        if self.columns[name].kind != "number" or self.columns[name].is_integer:
            return self.cells[name]
        return [cell if cell == NULL else f"{Decimal(cell or 0):.0f}" for cell in self.cells[name]]


def _floats(cells: Sequence[str]) -> Floats:
    values = np.array([cell if cell and cell != NULL else "nan" for cell in cells], float)
    return np.where(np.isfinite(values), values, np.nan)


def significant(values: Floats, digits: int) -> tuple[float | None, ...]:
    """Short enough to store, with None for NaN."""
    return tuple(None if value != value else float(f"{value:.{digits}g}") for value in values)  # noqa: PLR0124
