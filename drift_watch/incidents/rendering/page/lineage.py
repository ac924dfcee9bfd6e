"""The models that a triage examined, as an outline that fits any screen."""

from collections.abc import Iterator
from typing import NamedTuple

from drift_watch.incidents.incident import Incident

_MOST_MODELS = 150
_MOST_INDENT = 5
_VERDICTS = {
    "origin": ("where it began", "alarm"),
    "exposed": ("its results can change", "alarm"),
    "assumed": ("assumed to be affected", "warning"),
    "carries": ("passes the drift on", "warning"),
}


class Model(NamedTuple):
    name: str
    indent: int
    verdict: str
    tone: str
    remark: str
    clear: list[str]  # of those that read it


class Lineage(NamedTuple):
    models: list[Model]
    left_out: int


def lineage_of(incident: Incident) -> Lineage:
    """Each affected model under the parent by which the drift came."""
    verdicts, affected = incident.trace.verdicts, {incident.table, *incident.trace.affected}
    below: dict[str, list[str]] = {}
    for name in (name for name in verdicts if name != incident.table):
        parents = incident.lineage[name].parents if name in incident.lineage else ()
        candidates = (verdicts[name].through, *parents, incident.table)
        below.setdefault(next(p for p in candidates if p and p in affected), []).append(name)
    models = list(_models(incident, below))[:_MOST_MODELS]
    return Lineage(models, len(affected) - len(models))


def _models(incident: Incident, below: dict[str, list[str]]) -> Iterator[Model]:
    verdicts, pending = incident.trace.verdicts, [(incident.table, 0)]
    published = {publication.report for publication in incident.publications}
    while pending:
        name, depth = pending.pop()
        readers = below.pop(name, [])
        clear = [reader for reader in readers if verdicts[reader].verdict == "clear"]
        pending += ((reader, depth + 1) for reader in readers[::-1] if reader not in clear)
        verdict = "origin" if not depth else verdicts[name].verdict
        words, tone = _VERDICTS["assumed" if depth and verdicts[name].rests_on else verdict]
        remark = "published" if name in published else "report" if name in incident.reports else ""
        yield Model(name, min(depth, _MOST_INDENT), words, tone, remark, clear)
