"""What a measurement of impact gives, and how a report's owner would say it."""

import re
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from math import fsum
from typing import Literal

import duckdb
from pydantic import Field

from drift_watch.core.errors import DriftWatchError, describe, without_values
from drift_watch.core.periods import Period
from drift_watch.core.records import Record
from drift_watch.core.wording import percent_off, period_name, plural
from drift_watch.warehouse.adapters.base import WarehouseAdapter

# The total of a key or of a part of a date means nothing.
_UNITS = "year|month|week|day|hour"
_NOT_A_MEASURE = re.compile(rf"(?i)(^|[_ ])(id|key|no|number|code|rank|{_UNITS})$")
_OVER_A_PERIOD = re.compile(
    rf"(?i)(revenue|amount|profit|[_ ](per|last|this|prior))[_ ]({_UNITS})$"
)
_MONEY = re.compile(r"(?i)revenue|sales|amount|profit|cost|spend")  # readers look for it first
_PLURAL = re.compile(r"(?i)[a-z]+[^s_]s")
_MOST_MEASURES = 3
Basis = Literal["repair", "revision", "baseline"]
Tense = Literal["is", "was", "would be"]


class NotMeasuredError(Exception):
    """Its text completes "not measured, because ...", and contains no value from the data."""


class Figures(Record):
    now: int | float
    repaired: int | float


class Difference(Record):
    """How a repair changes one period of a model or, with no period, all of it."""

    period: Period | None = None
    changed: bool
    rows: Figures
    measures: dict[str, Figures] = Field(default_factory=dict)  # each numeric column's total
    # The rows in which such a column is infinite or NaN, and so stays out of its total.
    not_finite: dict[str, Figures] = Field(default_factory=dict, exclude=True)


class Effect(Record):
    """What a repair would change in one model, or why that was not measured."""

    differences: tuple[Difference, ...] = ()
    counts: tuple[str, ...] = ()  # the measures that count things
    not_measured: str | None = None
    # What the right figures come from: a repair, the model's last version, or its usual ones.
    basis: Basis = "repair"

    @property
    def changed(self) -> list[Difference]:
        return [difference for difference in self.differences if difference.changed]

    def as_json(self) -> dict[str, object]:
        if self.not_measured:
            return {"changed": None, "not_measured": self.not_measured}
        by_key = {each.period.key: each for each in self.differences if each.period}
        periods = {key: each.model_dump(exclude={"period"}) for key, each in by_key.items()}
        total = summed(self.differences).model_dump(exclude={"period"})
        total |= {} if self.basis == "repair" else {"basis": self.basis}
        return total | ({"partitions": periods} if periods else {})


def summed(differences: Sequence[Difference]) -> Difference:
    """The differences of several periods, added up."""
    names = dict.fromkeys(name for d in differences for name in d.measures)
    measures = {n: _added([d.measures[n] for d in differences if n in d.measures]) for n in names}
    rows = _added([d.rows for d in differences])
    return Difference(changed=any(d.changed for d in differences), rows=rows, measures=measures)


def _added(parts: Sequence[Figures]) -> Figures:
    def total(values: list[int | float]) -> int | float:
        return sum(values) if all(isinstance(value, int) for value in values) else fsum(values)

    return Figures(now=total([p.now for p in parts]), repaired=total([p.repaired for p in parts]))


def is_a_measure(column: str) -> bool:
    return not _NOT_A_MEASURE.search(column) or bool(_OVER_A_PERIOD.search(column))


def changed_measures(difference: Difference) -> dict[str, Figures]:
    """The measures that changed and are worth saying."""
    return {
        name: figures
        for name, figures in difference.measures.items()
        if is_a_measure(name) and abs(figures.now - figures.repaired) > 1e-9 * abs(figures.repaired)
    }


def largest_error(difference: Difference) -> float:
    """The largest error in any total, as a share of its repaired value."""
    figures = (difference.rows, *changed_measures(difference).values())
    return max(abs(f.now - f.repaired) / (abs(f.repaired or f.now) or 1) for f in figures)


def in_words(difference: Difference, counts: Collection[str], tense: Tense = "is") -> str:
    """Such as "revenue is 690 instead of 1,000 (31% too low)"."""
    return "; ".join(clauses(difference, counts, tense))


def clauses(
    difference: Difference,
    counts: Collection[str],
    tense: Tense,
    restated: Mapping[str | None, float] | None = None,
    basis: Basis = "repair",
) -> list[str]:
    """One for each total that is off. `restated` has those that were read after a rebuild.

    In it, None stands for the number of rows.
    """
    measures = sorted(
        changed_measures(difference).items(),
        key=lambda item: (item[0] in counts, not _MONEY.search(item[0])),
    )
    shown: list[tuple[str | None, Figures]] = [*measures[:_MOST_MEASURES]]
    shown += [(None, difference.rows)] if difference.rows.now != difference.rows.repaired else []
    plural_verb, said = {"is": "are", "was": "were"}.get(tense, tense), []
    for name, figures in shown:
        wrong, right = amount(figures.now), amount(figures.repaired)
        is_a_count = name in counts or isinstance(figures.now, int)
        is_noun = name is None or (
            is_a_count and _PLURAL.fullmatch(name) and not _MONEY.match(name)
        )
        start = f"{name or 'the row count'} {tense} {wrong}"
        if is_noun and figures.now != 1:
            start = f"there {plural_verb} {wrong} {name or 'rows'}"
        if restated is None and basis == "revision":  # an edit may have been meant
            said.append(f"{start}, against {right} before{_how_far(figures, 'lower', 'higher')}")
        elif restated is None:
            words = ("too few", "too many") if is_noun else ("too low", "too high")
            about = "about " if basis == "baseline" else ""
            said.append(f"{start} instead of {about}{right}{_how_far(figures, *words)}")
        elif name in restated:
            said.append(f"{start}, restated to {amount(restated[name])}")
        else:
            said.append(f"{start}, restated to an estimated {right}")
    if (more := len(measures) - _MOST_MEASURES) > 0:
        said.append(f"{plural(more, 'more total')} {tense if more == 1 else plural_verb} off")
    return said or [f"some values {plural_verb} wrong, but the row count {tense} right"]


def _how_far(figures: Figures, low: str, high: str) -> str:
    now, repaired = figures.now, figures.repaired
    if now <= 0 or repaired <= 0:
        return ""
    if (ratio := now / repaired) >= 3:
        return f" ({ratio:,.{0 if ratio >= 9.95 else 1}f} times {high})"
    return f" ({percent_off(ratio)} {low if now < repaired else high})"


def amount(value: float) -> str:
    """A number, rounded for reading."""
    return f"{value:,.0f}" if abs(value) >= 1000 or value == round(value) else f"{value:.4g}"


def when(periods: Sequence[Period]) -> str:
    """The periods in words, such as "3 March"."""
    first, last = _named(periods[0]), _named(periods[-1])
    return first if len(periods) == 1 else f"{len(periods)} periods from {first} to {last}"


def _named(period: Period) -> str:
    start = period.start
    if period.is_daily:
        return f"{start.day} {start:%B}"
    is_month = start.day == 1 and timedelta(27) < period.end - start < timedelta(32)
    return f"{start:%B %Y}" if is_month else period_name(period.key)


class Budget:
    """The time that a measurement may spend in the warehouse."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds

    @contextmanager
    def spent_on(self, adapter: WarehouseAdapter) -> Iterator[None]:
        """Limit the queries inside to the time left. Any failure becomes `NotMeasuredError`."""
        limits, left = adapter.limits, self._deadline - time.monotonic()
        too_late = NotMeasuredError(f"the time limit of {self._seconds:g} s was reached")
        if left <= 0:
            raise too_late
        adapter.limits = replace(limits, seconds=min(limits.seconds, left))
        try:
            yield
        except (NotMeasuredError, duckdb.InterruptException):  # a user's run wants the file
            raise
        except Exception as error:  # noqa: BLE001 - each driver has errors of its own
            if time.monotonic() >= self._deadline:
                raise too_late from None
            if isinstance(error, DriftWatchError):
                raise NotMeasuredError(describe(error).rstrip(".")) from None
            raise NotMeasuredError(f"its query failed ({without_values(error)})") from None
        finally:
            adapter.limits = limits
