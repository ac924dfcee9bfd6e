"""What `drift-watch doctor` checks. Each problem comes with what to do about it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

import dagster as dg

from drift_watch.core.errors import describe
from drift_watch.core.periods import now
from drift_watch.core.wording import plural
from drift_watch.incidents.alerts.channels.registry import CHANNELS
from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.monitoring.compiled_sql import NOT_SAVED, as_built, latest_versions
from drift_watch.monitoring.locations import LOCATIONS
from drift_watch.monitoring.meaning.check import BASELINE_PERIODS, claim_baseline, healthy_periods
from drift_watch.monitoring.privacy.columns import HiddenColumns, hidden_columns
from drift_watch.monitoring.profiling import unreadable
from drift_watch.monitoring.project import Project
from drift_watch.monitoring.records import TABLE_STATES, profiles_before, stored_columns
from drift_watch.orchestration.compat.components import STATE_FOLDER
from drift_watch.orchestration.compat.instance import launcher_name, stopped_automations
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.inspection.table_checks import Diagnosis, read_tables
from drift_watch.orchestration.reading.source import AssetSource
from drift_watch.orchestration.runs import SHARE_THE_STORE
from drift_watch.orchestration.scheduler import IF_IT_IS_DEAD
from drift_watch.warehouse.privacy.reasons import DOUBTS

_LOCAL_LAUNCHERS = ("DefaultRunLauncher", "SyncInMemoryRunLauncher")
_RECENTLY = timedelta(minutes=10)


def diagnose(wrapped: ProjectContext, instance: dg.DagsterInstance) -> Iterator[Diagnosis]:
    """Check the config, the warehouse, the store, the sensors and the lineage, in that order."""
    if wrapped.sensor is None:
        advice = "`drift-watch init --write` makes that edit."
        text = "The definitions are not wrapped by with_drift_watch."
        yield Diagnosis("definitions", "failed", text, advice)
        return
    watched = wrapped.project.watched
    downstream = plural(len(wrapped.downstream), "asset")
    text = f"Watching {plural(len(watched), 'table')}, with {downstream} downstream."
    yield Diagnosis("config", "ok", text)
    if run := wrapped.warehouse.awaited_run(instance, None):
        text = f"Nothing is read until {run} ends, because it may need the DuckDB file."
        yield Diagnosis("runs", "warning", text, IF_IT_IS_DEAD)
    with AssetSource(wrapped, instance, None) as source:
        yield from read_tables(wrapped, source)
        columns = _columns(wrapped, source)
    if (file := wrapped.warehouse.file) and STATE_FOLDER in file.parts:
        text = f"{file.name} is in a copy of the dbt project, which `dg dev` replaces on reload."
        advice = "To keep what is built, give its absolute path in profiles.yml."
        yield Diagnosis("dbt", "warning", text, advice)
    stored = (name for name in wrapped.downstream if name in columns)
    untimed = _first_few([name for name in stored if not wrapped.project.tables[name].calendar])
    if untimed:
        text = f"A recheck needs a time column, and there is none for {untimed}."
        yield Diagnosis("rechecks", "warning", text, "Set `time_column`, or dbt's `event_time`.")
    yield from (Diagnosis("holding", "warning", text) for text in wrapped.hold_warnings)
    yield from _alerts(wrapped)
    yield from map(_decider, wrapped.config.settings.deciders.models)
    store = _store(wrapped, instance)
    yield store
    if store.result != "failed":
        yield from _sensors(wrapped, instance)
        yield from _models(wrapped, columns)
        yield from _documentation(wrapped.project)
        with AssetSource(wrapped, instance, None) as source:
            for hidden in hidden_columns(wrapped.project, source):
                yield from _hidden(hidden)


def _hidden(hidden: HiddenColumns) -> Iterator[Diagnosis]:
    for column, reason in hidden.personal.items():
        text = f"It is treated as personal, because {reason}."
        advice = "If it is not, give the column `sensitive: false` in the config."
        yield Diagnosis(f"{hidden.table}.{column}", "ok", text, advice)
    for column, doubt in hidden.doubts.items():
        text = f"Its values are not stored, because they are {DOUBTS[doubt]}."
        advice = "If they are not personal, give the column `sensitive: false` in the config."
        yield Diagnosis(f"{hidden.table}.{column}", "ok", text, advice)
    if hidden.obstacle:
        model, marked, why = hidden.obstacle
        text = (
            f"The values of {_first_few(hidden.assumed)} are hidden, so less drift is found in"
            f" them. Nothing shows that they are personal, but {marked} is marked as personal, and"
            f" cannot be followed through {model}, because {why.reason}."
        )
        advice = f"{why.mend} Or give each column that is not personal `sensitive: false`."
        yield Diagnosis(hidden.table, "warning", text, advice)


def _store(wrapped: ProjectContext, instance: dg.DagsterInstance) -> Diagnosis:
    store = wrapped.project.store
    try:
        with store.write():
            pass
    except Exception as error:  # noqa: BLE001 - whatever it is, it is the result
        return Diagnosis("store", "failed", describe(error), "Check DRIFT_WATCH_STORE and `store`.")
    is_cloud = "DAGSTER_CLOUD_DEPLOYMENT_NAME" in os.environ
    remote = "Dagster+" if is_cloud else launcher_name(instance)
    if store.file and remote not in _LOCAL_LAUNCHERS:
        text = f"It is a SQLite file, but runs are launched by {remote}, and would not see it."
        return Diagnosis("store", "failed", text, SHARE_THE_STORE)
    text = f"{store.file or 'Postgres'} can be written."
    if store.production:
        text += f" This branch only reads the history of {store.production}."
    return Diagnosis("store", "ok", text)


def _alerts(wrapped: ProjectContext) -> Iterator[Diagnosis]:
    alerts, project = wrapped.config.settings.alerts, wrapped.project
    places = [destination for route in alerts.routes for destination in route.destinations]
    needed = {name for to in places for name in CHANNELS[to.channel].variables(to)}
    if unset := sorted(name for name in needed if not os.environ.get(name)):
        advice = (
            "Alerts are sent by a run, so set these variables where your runs execute, and not"
            " only in the code location. Then run `drift-watch alerts --test`."
        )
        yield Diagnosis("alerts", "warning", f"Not set here: {', '.join(unset)}.", advice)
    reports = (project.owners_of(node.name) for node in project.graph if node.is_report)
    owners = {project.platform_owner}.union(*reports)
    if places and (unrouted := sorted(o for o in owners if not alerts.destinations(o, "high"))):
        advice = "Add a route with those `owners`, or one without `owners`."
        text = f"No route sends alerts to {_first_few(unrouted)}."
        yield Diagnosis("alerts", "warning", text, advice)


def _decider(name: str) -> Diagnosis:
    from drift_watch.incidents.decisions.models.request import model_named

    try:
        model_named(name)
    except Exception as error:  # noqa: BLE001 - each provider has its own
        advice = "Until that is fixed, each decision of this model takes the cautious action."
        return Diagnosis(name, "failed", describe(error), advice)
    return Diagnosis(name, "ok", "It is set up. No test request was sent.")


def _documentation(project: Project) -> Iterator[Diagnosis]:
    for node in (project.graph[table.name] for table in project.watched):
        with project.store.read() as tx:
            most = BASELINE_PERIODS if node.meanings else 0
            profiles = profiles_before(tx, node.name, now(), most)
        for column in profiles[-1].profile.columns if profiles else ():
            meaning = node.meaning_of(column) or ""
            for breach in claim_baseline(meaning, column, healthy_periods(profiles, column)).stale:
                text = f"Its documentation is stale: {breach.in_words}"
                advice = "Fix the documentation or the data."
                yield Diagnosis(f"{node.name}.{column}", "warning", text, advice)


def _sensors(wrapped: ProjectContext, instance: dg.DagsterInstance) -> Iterator[Diagnosis]:
    ours = {f"drift_watch{end}" for end in ("", "_own_checks", "_rebuilds", "_alerts", "_sources")}
    if stopped := sorted(stopped_automations(instance) & ours):
        advice = "Start them under Automation in Dagster."
        yield Diagnosis("sensors", "failed", f"Stopped: {', '.join(stopped)}.", advice)
    with wrapped.project.store.read() as tx:
        locations, problems = LOCATIONS.find(tx), unreadable(tx)
        read = {state.asset for state in TABLE_STATES.find(tx) if state.read_at}
    if not locations:
        advice = "Start Dagster with its daemon, as `dagster dev` does. Set DAGSTER_HOME first."
        yield Diagnosis("sensors", "warning", "The sensor has never used this store.", advice)
    for location in locations:
        text = (
            f"The sensor of code location {location.name} last ran at {location.seen_at:%F %R} UTC."
        )
        if now() - location.seen_at < _RECENTLY:
            yield Diagnosis("sensors", "ok", text)
        else:
            advice = (
                "Start the daemon, and see the sensor's ticks. If that code location is gone, run"
                f" `drift-watch prune --location {location.name}`."
            )
            yield Diagnosis("sensors", "failed", text, advice)
    if locations and (unread := [t.name for t in wrapped.project.watched if t.name not in read]):
        text = f"Not profiled yet: {_first_few(unread)}."
        yield Diagnosis("history", "warning", text, "Wait for the run of drift_watch_profile.")
    elif locations:
        yield Diagnosis("history", "ok", "Every watched table has been profiled.")
    for table, problem in problems.items():
        advice = "Once that is fixed, launch drift_watch_profile."
        yield Diagnosis(table, "warning", f"Its last profile failed: {problem}", advice)


def _columns(wrapped: ProjectContext, source: AssetSource) -> dict[str, tuple[str, ...]]:
    with suppress(Exception):  # a warehouse that is out of reach has a line of its own
        return source.columns([wrapped.project.tables[name] for name in wrapped.related])
    return {}


def _models(wrapped: ProjectContext, columns: dict[str, tuple[str, ...]]) -> Iterator[Diagnosis]:
    with wrapped.project.store.read() as tx:
        graph = as_built(tx, wrapped.project.graph, latest_versions(tx))
        what_if = WhatIf(graph, stored_columns(tx) | columns)
    reachable = set(wrapped.downstream)
    reasons = {model: why for model, why in what_if.unreadable().items() if model in reachable}
    if unsaved := [model for model, why in reasons.items() if why.code == "sql_not_saved"]:
        text = f"No run has saved the current SQL of {_first_few(unsaved)}."
        yield Diagnosis("dbt", "warning", text, NOT_SAVED.mend)
    assets = plural(len(reachable), "downstream asset")
    text = f"The code of {len(reachable) - len(reasons)} of {assets} can be read."
    if reasons:
        text += f" Assumed exposed to any drift: {_first_few(list(reasons))}."
        advice = "`drift-watch exposure` says why, and how to declare the columns that they use."
        yield Diagnosis("models", "warning", text, advice)
    elif reachable:
        yield Diagnosis("models", "ok", text)


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")
