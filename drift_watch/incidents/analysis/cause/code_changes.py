"""Assets whose code version changed just as the drift began."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from drift_watch.core.periods import Window
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.analysis.cause.record import CodeChange
from drift_watch.monitoring.records import build_before, builds_over


def code_changes(
    tx: Transaction, names: Iterable[str], window: Window, until: datetime
) -> Iterator[CodeChange]:
    """In a build of that time's rows, up to the moment at which the drift had been read."""
    for name in names:
        builds = [build for build in builds_over(tx, name, window) if build.at <= until]
        previous = build_before(tx, name, builds[0].at) if builds else None
        changes = []
        for build in builds:
            before, after = previous and previous.code_version, build.code_version
            if before and after and before != after:
                changes.append(CodeChange(asset=name, at=build.at, before=before, after=after))
            previous = build
        yield from changes[-1:]
