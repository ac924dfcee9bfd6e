"""Days that the team understands: expected events, and incidents."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from typing import Literal

from drift_watch.core.records import Record
from drift_watch.core.state import tables
from drift_watch.core.state.repository import Repository
from drift_watch.core.state.store import Transaction

AnnotationKind = Literal["expected", "incident"]


class Annotation(Record):
    id: int = 0
    table: str = ""
    first: date
    last: date
    kind: AnnotationKind
    note: str = ""
    columns: tuple[str | None, ...] = ()  # that it is about, None being the rows; all if empty
    incident: int | None = None  # whose answer made it
    is_automatic: bool = False  # so it is about the rows that were there at the time

    @property
    def days(self) -> list[date]:
        return [self.first + timedelta(n) for n in range((self.last - self.first).days + 1)]

    def is_excuse_for(self, days: set[date]) -> bool:
        return self.is_automatic and self.kind == "expected" and not days.isdisjoint(self.days)

    def is_about(self, column: str | None) -> bool:
        return not self.columns or column in self.columns


_ANNOTATIONS = Repository(tables.annotations, Annotation, lambda a: {"asset": a.table})
_COLUMN = tables.annotations.c


def annotations_of(tx: Transaction, table: str | None = None) -> list[Annotation]:
    """The annotations of one table or of all, oldest first."""
    return _ANNOTATIONS.find(tx, *([_COLUMN.asset == table] if table else []), order_by=_COLUMN.id)


def annotate(tx: Transaction, annotation: Annotation) -> Annotation:
    """Store an annotation in place of any equal one, and return it with its id."""
    for known in annotations_of(tx, annotation.table):
        if known == annotation.model_copy(update={"id": known.id}):
            _ANNOTATIONS.remove(tx, known)  # said again, it is the latest word
    stored = annotation.model_copy(update={"id": _ANNOTATIONS.next_id(tx)})
    _ANNOTATIONS.add(tx, stored)
    return stored


def remove_annotation(tx: Transaction, annotation: Annotation) -> None:
    _ANNOTATIONS.remove(tx, annotation)


def withdraw_automatic_annotations(tx: Transaction, table: str, days: set[date]) -> None:
    """Remove the automatic `expected` annotations of days whose rows have since changed."""
    for each in annotations_of(tx, table) if days else ():
        if each.is_excuse_for(days):
            _ANNOTATIONS.remove(tx, each)


def replace_incident_annotations(tx: Transaction, incident: int, new: Sequence[Annotation]) -> None:
    """Make these the only annotations that come from this incident."""
    known = _ANNOTATIONS.find(tx, _COLUMN.incident == incident, order_by=_COLUMN.id)
    if [each.model_copy(update={"id": 0}) for each in known] != list(new):
        for each in known:
            _ANNOTATIONS.remove(tx, each)
        for each in new:
            annotate(tx, each)


def by_day(annotations: Iterable[Annotation]) -> dict[date, Annotation]:
    """The annotation of each day. A later one outranks an earlier one."""
    return {day: annotation for annotation in annotations for day in annotation.days}
