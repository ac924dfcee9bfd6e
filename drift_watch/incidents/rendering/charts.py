"""A table's charts, with its incidents and annotations marked."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from drift_watch.core.documents.charts import ANNOTATION, INCIDENT, Mark
from drift_watch.core.periods import Period, Segment, key_of
from drift_watch.incidents.facts import DriftOccurrence
from drift_watch.incidents.incident import Incident
from drift_watch.monitoring.annotations import Annotation, by_day
from drift_watch.monitoring.series import Figure


class Marker:
    """Marks the figures of these periods of a table."""

    def __init__(
        self,
        table: str,
        periods: Sequence[Period],
        incidents: Iterable[Incident],
        annotations: Sequence[Annotation],
    ) -> None:
        self._table = table
        self._annotations = by_day(each for each in annotations if each.incident is None)
        related = (i for i in incidents if table == i.table or table in i.trace.affected)
        self._reached = [(i, p) for i in related for p in periods if i.reached(table, p)]

    def marked(self, figure: Figure) -> Figure:
        return figure._replace(series=replace(figure.series, marks=list(self._marks(figure))))

    def _marks(self, figure: Figure) -> Iterator[Mark]:
        series = figure.series
        for at in series.times:
            if (note := self._annotations.get(at.date())) and note.is_about(figure.column):
                yield Mark(at, ANNOTATION, note.note or note.kind)
        for incident, period in self._reached:
            seen = [o for o in incident.occurrences if (o.asset, o.period) == (self._table, period)]
            model = incident.trace.verdicts.get(self._table)
            is_reached = model and (model.reach.rows or model.reach.includes(figure.column))
            if any(_shows_in(each, figure) for each in seen) or is_reached:
                n = series.times.index(period.start)
                found = next((_as_found(each, figure) for each in seen), None)
                value = series.observed[n] if found is None else found
                is_usual = value is None or series.expects(n, value)
                label = f"Incident {incident.id} ({incident.state})"
                yield Mark(period.start, INCIDENT, label, None if is_usual else value)


def title_of_figure(figure: Figure, segment: Segment = ()) -> str:
    """Such as "currency: share of EUR", or "rows where store = 7"."""
    where = " and ".join(f"{by} = {key}" for by, key in figure.segment)
    title = f"{figure.series.title} where {where}" if where else figure.series.title
    title = f"{figure.column}: {title}" if figure.column and not where else title
    return f"{title} in {key_of(segment)}" if segment else title


def _shows_in(occurrence: DriftOccurrence, figure: Figure) -> bool:
    return any(
        finding.column == figure.column
        and (figure.segment in ((), finding.segment) or not finding.segment)
        for finding in occurrence.findings
    )


def _as_found(occurrence: DriftOccurrence, figure: Figure) -> float | None:
    """The figure when the drift was found. A fix has replaced it in the history."""
    if figure.value is not None:
        shares = occurrence.shares.get(figure.column or "", ())
        return next((share.now for share in shares if share.value == figure.value), None)
    own = (f for f in occurrence.findings if (f.column, f.metric) == (figure.column, figure.metric))
    return None if figure.segment else next((finding.observed for finding in own), None)
