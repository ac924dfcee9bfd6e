"""Several incidents at once, as a person names them: 3, or 3,5,8-12, or all."""

import re

from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.core.state.store import Store
from drift_watch.incidents import records
from drift_watch.incidents.severity import severity_of

_RANGE = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?", re.ASCII)


def select(
    store: Store,
    text: str,
    table: str | None = None,
    severity: str | None = None,
    *,
    settled_too: bool = False,
) -> list[int]:
    """The ids that the text names. `all` and ranges take only unsettled ones, unless asked."""
    with store.read() as tx:
        eligible = {i.id: i for i in (records.every if settled_too else records.unsettled)(tx)}
        chosen = dict(eligible) if text.strip() == "all" else {}
        for part in () if text.strip() == "all" else text.split(","):
            if not (ends := _RANGE.fullmatch(part.strip())):
                raise DriftWatchError(f"{text!r} names no incidents. Write 3, 3,5,8-12 or all.")
            if ends[2] is None:
                chosen[int(ends[1])] = records.load(tx, int(ends[1]))
            else:
                chosen |= {n: i for n, i in eligible.items() if int(ends[1]) <= n <= int(ends[2])}
    tables = {incident.table for incident in chosen.values()}
    if table and tables and table not in tables:
        raise DriftWatchError(f"Of those incidents: {unknown('table', table, tables)}")
    found = [
        number
        for number, incident in chosen.items()
        if table in (None, incident.table) and severity in (None, severity_of(incident).level)
    ]
    if not found:
        raise DriftWatchError(f"No {'' if settled_too else 'unsettled '}incident matches that.")
    return sorted(found)
