"""What a measurement of impact gives."""

from collections.abc import Sequence
from math import fsum

from pydantic import Field

from drift_watch.core.periods import Period
from drift_watch.core.records import Record


class NotMeasuredError(Exception):
    """Its text completes "not measured, as ...", and holds no value from the data."""


class Figures(Record):
    now: int | float
    repaired: int | float


class Difference(Record):
    """How a repair changes one period of a model or, with no period, all of it."""

    period: Period | None = None
    changed: bool
    rows: Figures
    measures: dict[str, Figures] = Field(default_factory=dict)  # each numeric column's total


class Effect(Record):
    """What a repair would change in one model, or why that was not measured."""

    differences: tuple[Difference, ...] = ()
    counts: tuple[str, ...] = ()  # the measures that count things
    not_measured: str | None = None

    @property
    def changed(self) -> list[Difference]:
        return [difference for difference in self.differences if difference.changed]

    def as_json(self) -> dict[str, object]:
        if self.not_measured:
            return {"changed": None, "not_measured": self.not_measured}
        periods = {
            d.period.key: d.model_dump(exclude={"period"}) for d in self.differences if d.period
        }
        total = summed(self.differences).model_dump(exclude={"period"})
        return total | ({"partitions": periods} if periods else {})


def summed(differences: Sequence[Difference]) -> Difference:
    """The differences of several periods, added up."""
    names = dict.fromkeys(name for d in differences for name in d.measures)
    return Difference(
        changed=any(d.changed for d in differences),
        rows=_added([d.rows for d in differences]),
        measures={
            n: _added([d.measures[n] for d in differences if n in d.measures]) for n in names
        },
    )


def _added(figures: Sequence[Figures]) -> Figures:
    def total(values: list[int | float]) -> int | float:
        return sum(values) if all(isinstance(value, int) for value in values) else fsum(values)

    return Figures(
        now=total([f.now for f in figures]), repaired=total([f.repaired for f in figures])
    )
