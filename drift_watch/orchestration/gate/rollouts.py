"""The steps of a rollout that need the project's definitions or its warehouse."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import dagster as dg

from drift_watch.contracts.gate.validation.audit import AuditSubject, audit
from drift_watch.contracts.inference import as_yaml, draft
from drift_watch.contracts.rollouts.data_quirks import categories, find_quirks
from drift_watch.contracts.rollouts.records import ROLLOUTS, LoadReplay, Rollout, TableMove, load
from drift_watch.contracts.rollouts.steps import RolloutStatus
from drift_watch.contracts.versioning.changes import diff_contracts
from drift_watch.contracts.versioning.notice import Notice
from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.core.periods import ALL_TIME, Period, Window, now
from drift_watch.core.wording import plural
from drift_watch.monitoring.annotations import annotations_of, by_day
from drift_watch.monitoring.privacy.columns import PersonalColumns
from drift_watch.monitoring.project import BusyError, Table
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.loading.contracts import CHECK, AssetContract
from drift_watch.orchestration.reading.source import AssetSource, names_of
from drift_watch.warehouse.adapters.base import Relation
from drift_watch.warehouse.profiling.grouping import by_period, in_its_period


def describe(
    wrapped: ProjectContext, instance: dg.DagsterInstance, name: str, owner: str, file: Path
) -> None:
    """Start a rollout, and draft a contract if the table has none. A gate goes on blocking."""
    with _rows_of(wrapped, instance, name) as (_, rows):
        profile = rows.profile_all(PersonalColumns(wrapped.project).privacy_of(name))
        if not profile.rows:
            raise DriftWatchError(f"{name} is empty, so there is nothing to describe.")
        found, document = tuple(find_quirks(rows, profile)), draft(name, rows, profile)
    if name not in wrapped.terms:
        document["schema"][0]["name"] = wrapped.key(name).path[-1]
        team = {"members": [{"username": owner, "role": "owner"}]}
        limits = {"description": {"limitations": " ".join(found)}} if found else {}
        _write_new(file, as_yaml(document | {"status": "active", "team": team} | limits))
    columns, sql_name = tuple(c.name for c in rows.columns), names_of(wrapped, name)[-1]
    with wrapped.project.store.write() as tx:
        rollout = ROLLOUTS.get(tx, asset=name) or Rollout(
            table=name,
            sql_name=sql_name,
            qualified=rows.sql,
            columns=columns,
            owner=owner,
            mode="block" if _is_gated(wrapped, name) else "warn",
        )
        rollout.owner, rollout.warts, rollout.columns = owner, found, columns
        rollout.categories = tuple(categories(profile))
        rollout.note(
            f"A contract was drafted from {plural(profile.rows, 'row')}. The owner is {owner}."
        )
        ROLLOUTS.put(tx, rollout)


def enforce(
    wrapped: ProjectContext, instance: dg.DagsterInstance, name: str, last: int, bad: Container[str]
) -> list[str]:
    """Make the gate block if its `last` loads replay well, or with 0 warn. Returns why not."""
    wrapped.project.store.fetch(load, name)
    found = _replay(wrapped, instance, name, last, bad) if last else None
    with wrapped.project.store.write() as tx:
        rollout = load(tx, name)
        rollout.replay = found
        reasons = RolloutStatus.of(tx, rollout, now().date()).blockers("enforce") if found else []
        if not reasons:
            rollout.mode = "block" if found else "warn"
            replayed = plural(found.loads if found else 0, "past load")
            proof = f" No good load failed in a replay of {replayed}." if found else ""
            rollout.note(f"Its gate {rollout.mode}s.{proof}")
        ROLLOUTS.put(tx, rollout)
    return reasons


def _replay(
    wrapped: ProjectContext, instance: dg.DagsterInstance, name: str, last: int, bad: Container[str]
) -> LoadReplay:
    """Of the latest periods that have rows. A day annotated as an incident counts as bad."""
    schema = _gated_terms(wrapped, name).schema
    marked = by_day(wrapped.project.store.fetch(annotations_of, name))
    failed, known_bad, loads = {}, [], 0
    with _rows_of(wrapped, instance, name) as (table, rows):
        for period, subject in _past_loads(wrapped, table, rows, last):
            key, loads = period.key if period else "the table", loads + 1
            if why := next((v for v in audit(subject, schema).violations if v.blocks), None):
                failed[key] = f"{why.column}: {why.message}" if why.column else why.message
                mark = marked.get(period.start.date()) if period else None
                known_bad += [key] if key in bad or (mark and mark.kind == "incident") else []
    return LoadReplay(loads=loads, held=failed, bad=tuple(known_bad))


def announce(wrapped: ProjectContext, name: str, successor: str) -> None:
    """Record that the table's consumers must move to `successor`, and start their notice."""
    (old, was), (new, becomes) = _gated_terms(wrapped, name), _gated_terms(wrapped, successor)
    change, today = diff_contracts(old, new), now().date()
    if name == successor or old.id != new.id or new.version.major <= old.version.major:
        raise DriftWatchError(
            f"{successor} must be another table, under the contract id {old.id} at version"
            f" {old.version.major + 1}.0.0. It is under {new.id} {new.version}."
        )
    # It runs from the day on which the owners are told, whatever date the contract gives.
    notice = replace(Notice.of(change, today, wrapped.config.settings.notice_days), starts=today)
    with wrapped.project.store.write() as tx:
        rollout = load(tx, name)
        if rollout.move:
            raise DriftWatchError(f"The move was announced on {rollout.move.starts} already.")
        if reasons := RolloutStatus.of(tx, rollout, today).blockers("move"):
            raise DriftWatchError(" ".join(["The move cannot be announced yet.", *reasons]))
        rollout.move = TableMove(
            table=successor,
            sql_name=names_of(wrapped, successor)[-1],
            old=old.text,
            new=new.text,
            objects=(was.name, becomes.name),
            starts=today,
            ends=notice.ends,
        )
        for consumer in rollout.consumers.values():
            consumer.move_by = consumer.move_by or notice.ends
        rollout.note(
            f"The move to {successor} was announced, and version {old.version} was frozen."
        )
        ROLLOUTS.put(tx, rollout)


def contract_of(wrapped: ProjectContext, name: str) -> AssetContract:
    """The asset's contract and its object in it. Raises if it has none."""
    if _known(wrapped, name) not in wrapped.terms:
        raise DriftWatchError(f"{name} has no contract. Make it a @gated_asset.")
    return wrapped.terms[name]


def within(rows: Relation, where: str) -> Relation:
    return Relation(rows.adapter, f"(select * from {rows.sql} where {where}) as part", rows.columns)


def _past_loads(
    wrapped: ProjectContext, table: Table, rows: Relation, last: int
) -> Iterator[tuple[Period | None, AuditSubject]]:
    seconds = wrapped.warehouse.limits.seconds
    entire = AuditSubject(rows, sensitive=table.sensitive, timeout_seconds=seconds)
    if not (table.calendar and table.time_column):
        yield None, entire
        return
    time, zone = table.time_in(rows), table.calendar.timezone
    until = now()
    for _ in range(last):
        latest = rows.latest_time(time, time.zone or zone, until)
        latest = latest and in_its_period(time, latest, table.calendar, until)
        around = Window(start=latest, end=latest + timedelta(seconds=1)) if latest else None
        if not (periods := table.calendar.periods(around) if around else []):
            return
        period = periods[0]
        until = max(period.start - timedelta(microseconds=1), ALL_TIME.start)
        if period.end > now():
            continue  # it is still loading
        own = by_period(time, [period], rows.adapter.dialect).where
        others = [(rows, f"not coalesce({own}, false)")]
        load = replace(entire, rows=within(rows, own), as_of=period.end)
        yield period, replace(load, timezone=zone, beside=others.copy)


@contextmanager
def _rows_of(
    wrapped: ProjectContext, instance: dg.DagsterInstance, name: str
) -> Iterator[tuple[Table, Relation]]:
    table = wrapped.project.tables[_known(wrapped, name)]
    try:
        with AssetSource(wrapped, instance, None) as source, source.relation(table) as rows:
            yield table, rows
    except BusyError:
        raise DriftWatchError("One of your runs is using the database. Try again later.") from None


def _known(wrapped: ProjectContext, name: str) -> str:
    if name not in wrapped.nodes:
        raise DriftWatchError(unknown("asset", name, wrapped.nodes))
    return name


def _is_gated(wrapped: ProjectContext, name: str) -> bool:
    return any(key.name == CHECK for key in wrapped.nodes[name].check_keys)


def _gated_terms(wrapped: ProjectContext, name: str) -> AssetContract:
    if not _is_gated(wrapped, _known(wrapped, name)):
        raise DriftWatchError(f"{name} has no gate. Make it a @gated_asset.")
    return wrapped.terms[name]


def _write_new(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8") as out:
            out.write(text)
    except OSError as error:
        raise DriftWatchError(f"{file} cannot be written: {error.strerror}. Give --out.") from None
