"""Keep a rollout's consumers up to date with the query log, and tell who has moved."""

from datetime import timedelta
from fnmatch import fnmatchcase
from typing import Literal

from drift_watch.contracts.rollouts.records import Consumer, LogCoverage, Rollout
from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.core.wording import plural
from drift_watch.lineage.query_logs.reader import Inventory, Reader, joined, shortfalls

ConsumerState = Literal["reading", "moved", "gone"]
_MONTH, _YEAR = 30, 366  # days


def refresh(rollout: Rollout, old: Inventory, new: Inventory | None) -> None:
    """Update the consumers from a log. One that it does not show stays, as it may read rarely."""
    for reader in (*old.readers, *old.doubtful):
        if known := rollout.consumers.get(reader.name):
            known.reader = _merged(known.reader, reader)
        else:
            due = rollout.move.ends if rollout.move else None
            rollout.consumers[reader.name] = Consumer(reader=reader, move_by=due)
    for reader in new.readers if new else ():
        if known := rollout.consumers.get(reader.name):
            days = (reader.first_read, reader.last_read, *(known.read_new or ()))
            known.read_new = min(days), max(days)
    if not (rollout.coverage and rollout.coverage.last > old.until):
        rollout.views = tuple(dict.fromkeys((*old.views, *(new.views if new else ()))))
    rollout.coverage = _covered(rollout.coverage, old)
    if (retired := rollout.retired_on) is None:
        return
    late = (c for c in rollout.consumers.values() if c.reader.last_read > retired)
    if back := sorted({consumer.reader.name for consumer in (*late, *still_reading(rollout))}):
        rollout.retired_on = None
        rollout.note(f"Reopened, because the table is read by {', '.join(back)}.")


def update_consumers(rollout: Rollout, patterns: list[str], changes: dict[str, object]) -> set[str]:
    """Change the consumers that match any name or glob, and return their names."""
    names, known = set(), rollout.consumers
    if not known:
        raise DriftWatchError("No consumer is known yet. Run `drift-watch rollout inventory`.")
    for pattern in patterns:
        found = [pattern] if pattern in known else [n for n in known if fnmatchcase(n, pattern)]
        if not found:
            raise DriftWatchError(unknown("consumer", pattern, known))
        names.update(found)
    known.update({name: known[name].model_copy(update=changes) for name in names})
    return names


def state_of(consumer: Consumer, rollout: Rollout) -> ConsumerState:
    """Tell from the log whether a consumer still reads the old table, has moved, or is gone.

    One that is said to be gone only counts as gone once it has been silent for long enough.
    """
    reader, seen = consumer.reader, rollout.coverage
    last = reader.last_read
    silent = (seen.last - max(last, seen.first)).days if seen else 0
    if consumer.read_new and consumer.read_new[1] > last:
        has_used_both = consumer.read_new[0] < last
        if not has_used_both or silent > min(max(reader.longest_gap, 1), _MONTH + 1):
            return "moved"
    is_said_gone = consumer.gone_on and last <= consumer.gone_on
    return "gone" if is_said_gone and silent >= silence_until_gone(reader).days else "reading"


def silence_until_gone(reader: Reader) -> timedelta:
    may_be_yearly = reader.kind == "job" and reader.days == 1
    return timedelta(_YEAR if may_be_yearly else max(_MONTH, reader.longest_gap + 1))


def still_reading(rollout: Rollout) -> list[Consumer]:
    return [c for _, c in sorted(rollout.consumers.items()) if state_of(c, rollout) == "reading"]


def _merged(known: Reader, found: Reader) -> Reader:
    """Combine what two logs show of a reader, as the later log may be the shorter."""
    earlier, later = sorted((known, found), key=lambda reader: reader.last_read)
    gap = max(known.longest_gap, found.longest_gap, (later.first_read - earlier.last_read).days)
    is_complete = found.first_read <= known.first_read and later is found
    both = {
        name: tuple(dict.fromkeys((*getattr(found, name), *getattr(known, name))))
        for name in ("columns", "filters", "beyond_filters", "views")
    }
    fuller = max(found, known, key=lambda reader: reader.days)
    span = {"first_read": min(known.first_read, found.first_read), "last_read": later.last_read}
    rest = {"longest_gap": gap, "is_unsure": known.is_unsure or found.is_unsure}
    return found if is_complete else fuller.model_copy(update=both | span | rest)


def _covered(known: LogCoverage | None, found: Inventory) -> LogCoverage:
    stretches = joined((*found.stretches, *(known.stretches if known else ())))
    warnings = [*shortfalls(stretches, stretches[-1][1]), *found.notes]
    if found.unparsed:
        naming = sum(each.times for each in found.examples if each.names_table)
        warnings.append(
            f"{plural(found.unparsed, 'query', 'queries')} in the last log could not be parsed,"
            f" including {plural(naming, 'that names', 'that name')} the table."
            " `drift-watch consumers` shows them."
        )
    return LogCoverage(stretches=stretches, warnings=tuple(warnings))
