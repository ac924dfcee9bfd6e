"""Profile a table's periods with the history they need, evaluate them, and store the result."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.core.periods import ALL_TIME, Calendar, Period, Window, now
from drift_watch.core.state import tasks
from drift_watch.core.state.store import Transaction
from drift_watch.monitoring import records
from drift_watch.monitoring.detection.detect import evaluate, evaluate_all
from drift_watch.monitoring.detection.finding import Arrival, Evaluation
from drift_watch.monitoring.metrics.history import record_metrics
from drift_watch.monitoring.metrics.thresholds import OwnThresholds
from drift_watch.monitoring.privacy.columns import PersonalColumns
from drift_watch.monitoring.project import ProfileSource, Project, Table
from drift_watch.monitoring.records import PROFILES, ProfileResult
from drift_watch.warehouse.privacy.policy import Privacy
from drift_watch.warehouse.privacy.reasons import Reason
from drift_watch.warehouse.profiling.profile import TableProfile

SNAPSHOTS_IN_BASELINE = 120
_MOST_ARRIVALS = 100
_ByPeriod = dict[str, ProfileResult]


@dataclass(frozen=True)
class ProfileTarget:
    """A period to profile. `since` is the earliest that the table can have held its rows."""

    period: Period
    since: datetime
    complete: bool = True
    is_news: bool = False  # evaluate it even if it was learnt as history and has not changed
    is_history: bool = False  # only learn from it
    sure_since: datetime | None = None  # if that is known without a build of its own


def observe(
    project: Project, source: ProfileSource, table: Table, targets: Sequence[ProfileTarget]
) -> list[ProfileResult]:
    """Profile and evaluate these periods in one scan. Returns the new or changed results."""
    if not targets:
        return []
    read_at = now()
    wanted = {target.period.key: target for target in targets}
    histories = [project.history_before(target.period) for target in targets]
    with project.store.read() as tx:
        if targets[0].period.is_snapshot:
            around = _earlier_snapshots(tx, table.name, targets[0].period)
        else:
            start, end = min(h.start for h in histories), max(t.period.end for t in targets)
            around = records.profiles_between(tx, table.name, start, end)
        known = {result.period.key: result for result in around}
        builds = records.builds_since(tx, [table.name], min(t.since for t in targets))
    for period in _periods_in(table.calendar, histories) if table.calendar else ():
        if period.key not in wanted and period.key not in known:
            wanted[period.key] = ProfileTarget(period, period.start, is_history=True)
    in_order = sorted(wanted.values(), key=lambda target: target.period.start)
    privacy = PersonalColumns(project).privacy_of(table.name, (o.profile for o in known.values()))
    profiles = source.profile(table, [target.period for target in in_order], privacy)
    # The store is purged later, and until then no finding may name a value from the history.
    if personal := _personal_in(profiles):
        profiles = [_hiding(privacy, profile, personal) for profile in profiles]
        for key, old in known.items():
            known[key] = old.model_copy(update={"profile": _hiding(privacy, old.profile, personal)})
    _require_named_columns(table, [*profiles, *(o.profile for o in known.values())])

    fresh = []
    for target, profile in zip(in_order, profiles, strict=True):
        key, stored = target.period.key, known.get(target.period.key)
        before = (o for o in known.values() if o.period.start < target.period.start)
        if target.is_history and not profile.rows and not any(o.profile.rows for o in before):
            continue  # the table had not begun
        wrote_it = [b.at for b in builds if b.partition in (None, key) and b.at >= target.since]
        is_settling = bool(table.lateness) and read_at < target.period.end + table.lateness
        result = ProfileResult(
            asset=table.name,
            period=target.period,
            profile=profile,
            complete=target.complete and not is_settling,
            arrivals=stored.arrivals if stored else (),
            since=target.since,
            sure_since=max(wrote_it, default=target.sure_since or read_at),
            read_at=read_at,
        )
        if is_settling:
            result = _with_arrival(result)
        elif _is_unchanged(stored, result, is_news=target.is_news):
            continue
        if target.is_history and target is in_order[-1]:
            glance = evaluate(result, _earlier(project, result.period, known), table.tuning)
            result = result.model_copy(update={"glance": glance})
        known[key] = result
        fresh.append(key)
    _evaluate_in_turn(project, table, known, [key for key in fresh if not wanted[key].is_history])
    return [known[key] for key in fresh]


def store_results(tx: Transaction, table: Table, results: Sequence[ProfileResult]) -> None:
    """Store these results, and queue a triage of each watched period that drifted."""
    kept = []
    for result in results:
        key = result.period.key
        stored = PROFILES.get(tx, asset=table.name, period=key)
        if stored and stored.read_at > result.read_at:
            continue  # from another run, at work beside this one
        is_triaged = stored is not None and _has_same_drift(stored, result)
        explained = stored.explained if stored and is_triaged else ()
        PROFILES.put(tx, result.model_copy(update={"explained": explained}))
        if table.is_watched and not is_triaged:
            request_triage(tx, result)
        kept.append(result)
    record_metrics(tx, table.name, kept)
    if indexes := [o.profile.index for o in kept if o.profile.index is not None]:
        records.update_state(tx, table.name, index=indexes[-1])
    before = records.state_of(tx, table.name).personal
    personal = _personal_in(result.profile for result in kept)
    if before | personal != before:
        records.update_state(tx, table.name, personal=before | personal)


def request_triage(tx: Transaction, result: ProfileResult) -> None:
    """Queue a triage of this period, if it has findings."""
    if result.findings:
        key, evidence = result.period.key, result.model_dump_json()
        task = tasks.Task(kind="triage", asset=result.asset, partition=key, evidence=evidence)
        tasks.enqueue(tx, task)


def earlier_results(tx: Transaction, project: Project, later: ProfileResult) -> list[ProfileResult]:
    """The stored periods that make up this one's baseline, oldest first."""
    if later.period.is_snapshot:
        return _earlier_snapshots(tx, later.asset, later.period)
    window = project.history_before(later.period)
    return records.profiles_between(tx, later.asset, window.start, window.end)


def _personal_in(profiles: Iterable[TableProfile]) -> dict[str, Reason]:
    return {name: c.personal for p in profiles for name, c in p.columns.items() if c.personal}


def _hiding(privacy: Privacy, profile: TableProfile, personal: dict[str, Reason]) -> TableProfile:
    shown = (name for name in personal if name in profile.columns)
    is_hidden = all(profile.columns[name].personal for name in shown)
    return profile if is_hidden else privacy.hiding(profile, personal)


def _earlier_snapshots(tx: Transaction, asset: str, period: Period) -> list[ProfileResult]:
    """The latest, and older healthy ones if a lasting drift has crowded those out."""
    page = kept = records.profiles_before(tx, asset, period, SNAPSHOTS_IN_BASELINE)
    while page and sum(not result.set_aside for result in kept) < SNAPSHOTS_IN_BASELINE // 4:
        page = records.profiles_before(tx, asset, page[0].period, SNAPSHOTS_IN_BASELINE)
        kept = [result for result in page if not result.set_aside] + kept
    return kept


def _has_same_drift(stored: ProfileResult, result: ProfileResult) -> bool:
    before, after = ({(f.column, f.metric) for f in each.findings} for each in (stored, result))
    return stored.profile.is_of_same_rows(result.profile) and before == after


def _periods_in(calendar: Calendar, histories: Iterable[Window]) -> Iterator[Period]:
    windows: list[Window] = []
    for window in sorted(histories, key=lambda window: window.start):
        if windows and windows[-1].touches(window):
            window = Window(start=windows.pop().start, end=window.end)
        windows.append(window)
    for window in windows:
        start = window.start - timedelta(hours=1)  # clocks may have changed
        yield from (period for period in calendar.periods(window) if period.start >= start)


def _with_arrival(result: ProfileResult) -> ProfileResult:
    """Note how many rows are in at this age, which is what later periods are compared with."""
    hours = round((result.read_at - result.period.end) / timedelta(hours=1), 2)
    earlier = result.arrivals if len(result.arrivals) < _MOST_ARRIVALS else result.arrivals[::2]
    arrival = Arrival(hours=hours, rows=result.profile.rows)
    return result.model_copy(update={"arrivals": (*earlier, arrival)})


def _is_unchanged(stored: ProfileResult | None, result: ProfileResult, *, is_news: bool) -> bool:
    if not stored or stored.complete != result.complete:
        return False
    return stored.profile.is_of_same_rows(result.profile) and (stored.is_evaluated or not is_news)


def _earlier(project: Project, period: Period, known: _ByPeriod) -> list[ProfileResult]:
    start = ALL_TIME.start if period.is_snapshot else project.history_before(period).start
    earlier = (other for other in known.values() if start <= other.period.start < period.start)
    return sorted(earlier, key=lambda other: other.period.start)


def _evaluate_in_turn(project: Project, table: Table, known: _ByPeriod, keys: list[str]) -> None:
    """All at once, and again after each that is set aside, as that changes the later baselines."""
    with project.store.read() as tx:
        own = OwnThresholds(tx, table, known.values())
    while keys:
        first, last = known[keys[0]].period.start, known[keys[-1]].period.start
        earlier = _earlier(project, known[keys[0]].period, known)
        rest = (result for result in known.values() if first <= result.period.start <= last)
        results = [*earlier, *sorted(rest, key=lambda result: result.period.start)]
        evaluations = evaluate_all(results, table.tuning, first=len(earlier))
        for position, evaluation in enumerate(evaluations, start=len(earlier)):
            if (result := results[position]).period.key == keys[0]:
                key = keys.pop(0)
                known[key] = _evaluated(result, own.applied(result, evaluation), results[:position])
                if known[key].set_aside:
                    break


def _evaluated(
    result: ProfileResult, evaluation: Evaluation, earlier: Sequence[ProfileResult]
) -> ProfileResult:
    # Once a lasting drift has outlived its baseline, it must not be learnt as the new normal.
    unproven = [c for c in evaluation.learning if earlier and c in earlier[-1].set_aside]
    set_aside = tuple(dict.fromkeys([*(f.column for f in evaluation.findings), *unproven]))
    return result.model_copy(update={"evaluation": evaluation, "set_aside": set_aside})


def _require_named_columns(table: Table, profiles: Sequence[TableProfile]) -> None:
    """A column that the table once had and has lost is drift. One it never had is a typo."""
    seen = {column for profile in profiles for column in profile.columns}
    for column in filter(None, (*table.columns, *(check.column for check in table.thresholds))):
        if seen and column not in seen:
            raise DriftWatchError(f"{table.name}: {unknown('column', column, seen)}")
