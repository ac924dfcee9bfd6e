"""A table's charts, with its incidents and annotations marked."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from drift_watch.core.documents.charts import ANNOTATION, INCIDENT, Mark
from drift_watch.core.periods import Segment, key_of
from drift_watch.incidents.facts import DriftOccurrence
from drift_watch.incidents.incident import Incident
from drift_watch.monitoring.annotations import Annotation, by_day
from drift_watch.monitoring.series import Figure


class Marker:
    """Marks the figures of one table or, if it is read in segments, of one of those."""

    def __init__(
        self,
        table: str,
        incidents: Iterable[Incident],
        annotations: Sequence[Annotation],
        segment: Segment = (),
    ) -> None:
        self._annotations = by_day(each for each in annotations if each.incident is None)
        self._occurrences = [
            (incident, occurrence)
            for incident in incidents
            if not (incident.merged_into or incident.is_withdrawn)
            for occurrence in incident.occurrences
            if (occurrence.asset, occurrence.period.segment) == (table, segment)
        ]

    def marked(self, figure: Figure) -> Figure:
        return figure._replace(series=replace(figure.series, marks=list(self._marks(figure))))

    def _marks(self, figure: Figure) -> Iterator[Mark]:
        observed = dict(zip(figure.series.times, figure.series.observed, strict=True))
        for at in observed:
            if (note := self._annotations.get(at.date())) and note.is_about(figure.column):
                yield Mark(at, ANNOTATION, note.note or note.kind)
        for incident, occurrence in self._occurrences:
            if (at := occurrence.period.start) in observed and _shows_in(occurrence, figure):
                found = _as_found(occurrence, figure)
                value = observed[at] if found is None and not occurrence.fix else found
                yield Mark(at, INCIDENT, f"Incident {incident.id} ({incident.state})", value)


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
