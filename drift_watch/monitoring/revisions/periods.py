"""Compare the periods of one reading with their last versions, and record what is news."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import chain
from statistics import median

from drift_watch.core.periods import Period
from drift_watch.monitoring.detection.finding import Evaluation, Finding
from drift_watch.monitoring.project import Table
from drift_watch.monitoring.records import ProfileResult, TableState, Version
from drift_watch.monitoring.revisions.affected import AffectedVersions
from drift_watch.monitoring.revisions.changes import Change, changes_between, kind_of
from drift_watch.monitoring.revisions.foreseen import ForeseenRevision
from drift_watch.monitoring.revisions.screening import LEAST_EVERYWHERE, MANY, Reread, Screen
from drift_watch.monitoring.revisions.stalls import paused, take_out_backlog
from drift_watch.monitoring.revisions.usual import (
    LEAST_PROGRESS,
    PURGE,
    YOUNG_DAYS,
    UsualRevisions,
    columns_in,
    day_of,
    lessons_of,
)
from drift_watch.monitoring.revisions.wording import extent, finding_of, in_words, period_noun

ByPeriod = dict[str, ProfileResult]
_Findings = dict[str, tuple[Finding, ...]]  # by period
_SAME_SIZE = 0.2  # a revision whose size moves by less keeps its finding
_LEAST_MOVED = 0.005  # of the rows, as fewer may be a few deletions
_MOST_INTERIMS = 3
_LONGEST_PURGE = timedelta(days=35)  # old rows may be deleted once a month


@dataclass
class Comparison:
    """What a reading found, set against what was stored before it."""

    results: ByPeriod  # the new and the changed periods
    # Of each period that was compared: the columns that changed by more than is ordinary.
    unusual: dict[str, set[str | None]] = field(default_factory=dict)
    newest: Period | None = None  # of the table's periods
    usual: UsualRevisions | None = None
    maturing: set[str] = field(default_factory=set)  # the columns that keep changing in old periods
    paused: set[str] = field(default_factory=set)  # those that usually move on, and lately have not

    def is_young(self, period: Period) -> bool:
        return self.newest is not None and _age(period, self.newest) <= YOUNG_DAYS

    def is_usual(self, change: Change, period: Period) -> bool:
        """Whether periods of that age have been seen to change in this way, by about as much."""
        if not (self.usual and self.newest):
            return False
        return change.size <= 2 * self.usual.largest(change, _age(period, self.newest))

    def is_filling_in(self, finding: Finding) -> bool:
        """Whether its column has lately lost nulls or, for values, moved between them."""
        keys = [f"null_share- {finding.column}"]
        keys += [f"value_mix+ {finding.column}"] if finding.kind == "values" else []
        since_yesterday = [*self.usual.days.values()][-2:] if self.usual else []
        lessons = (*since_yesterday, *(result.lessons for result in self.results.values()))
        sizes = (
            size for each in lessons for key, size in each.items() if key.split(" ", 1)[1] in keys
        )
        return max(sizes, default=0) > LEAST_PROGRESS

    @property
    def revised(self) -> list[str]:
        return [key for key, result in self.results.items() if result.revised]

    @property
    def revised_alike(self) -> set[str]:
        """The periods of a widespread revision, but for those with a change of their own too."""
        revised = self.revised
        if len(revised) < MANY:
            return set()
        periods_with = Counter(chain(*self.unusual.values()))
        rest = {key: self.unusual.get(key, set()) - self.results[key].revised for key in revised}
        return {key for key in revised if all(periods_with[c] >= MANY for c in rest[key])}


@dataclass
class Versions:
    """A table's stored periods, against which a reading is compared."""

    table: Table
    stored: Mapping[str, ProfileResult]
    latest: ProfileResult  # of all that are stored, which may be later than those above
    state: TableState
    usual: UsualRevisions
    as_of: datetime  # a change upstream before then is in the stored periods already
    is_edited: bool
    is_derived: bool
    affected: AffectedVersions
    foreseen: Sequence[ForeseenRevision] = ()

    def compare(self, fresh: ByPeriod, unchanged: Sequence[ProfileResult]) -> Comparison:
        """Give each changed period its former version, and a finding for each unusual change."""
        if not (self.table.is_tracked and fresh):
            return Comparison(dict(fresh))
        if self._has_lost_rows(fresh):
            fresh = {key: r.model_copy(update={"rows_moved": True}) for key, r in fresh.items()}
        found = Comparison(dict(fresh))
        filled = [
            result for result in (*self.stored.values(), *fresh.values()) if result.profile.rows
        ]
        newest = max([self.latest, *filled], key=lambda result: result.period.start).period
        found.newest, found.usual = newest, self.usual
        formers = {key: f for key, result in fresh.items() if (f := self._former(result))}
        accepted = self._accepted(formers, fresh, newest)
        # It is then compared with itself, so that it is news in no way that it was not before.
        formers |= {
            k: fresh[k].version.model_copy(update={"as_of": formers[k].as_of}) for k in accepted
        }
        reread = [self._reread(fresh[key], former, newest) for key, former in formers.items()]
        still = (each for each in unchanged if each.profile.rows and not each.revised)
        reread += (Reread(s.period, _age(s.period, newest), s.profile.rows, []) for s in still)
        screen = Screen(
            self.usual,
            days_seen=self.usual.days_seen(day_of(newest, next(iter(fresh.values())).read_at)),
            advance=(newest.start - self.latest.period.start).days,
            oldest_age=max((_age(result.period, newest) for result in filled), default=0),
            new_rows=sum(r.profile.rows for key, r in fresh.items() if key not in formers),
            is_edited=self.is_edited,
            is_derived=self.is_derived,
            is_partitioned=self.table.is_partitioned,
        )
        expired = self._expired({**self.stored, **fresh}, reread, screen.advance)
        for each in expired:
            each.changes = []
        pauses = self.usual.pauses
        progress = take_out_backlog(reread, pauses, self.latest.profile)
        found.paused = paused(reread, pauses, is_a_new_day=newest != self.latest.period)
        typical = screen.mark_news(reread) | (PURGE if expired and self.usual.is_purged else {})
        found.maturing = columns_in(typical) | self.usual.maturing
        changed = [each for each in reread if each.period.key in formers]
        again = self._revised_again(replace(screen), changed, formers, fresh)
        findings = self._findings(screen, changed, formers, again, compared=len(reread))
        for each in changed:
            key = each.period.key
            was_revised, own = bool(self.stored[key].revised), findings.get(key, ())
            standing, steps = self.affected.carry_over(
                self.stored[key], formers[key], fresh[key], again.get(key, ())
            )
            own += standing
            if formers[key].affected_by and not (own or was_revised):
                del formers[key]  # it was wrong, so it is no proof that this one is right
                continue
            ordinary = [] if own or was_revised else each.changes
            is_routine = screen.is_routine(each, has_lateness=bool(self.table.lateness))
            update = {
                "former": formers[key],
                "is_routine": is_routine or (was_revised and not own),
                "accepted_change": accepted.get(key),
                "lessons": typical | progress | dict(lessons_of(ordinary, each.age)),
                "evaluation": Evaluation(findings=own) if own or was_revised else None,
                "set_aside": tuple(dict.fromkeys(finding.column for finding in own)),
            }
            if own and was_revised:
                update |= self._history_of(fresh[key], steps)
            found.results[key] = fresh[key].model_copy(update=update)
            unusual = (c for c in each.changes if screen.is_worth_evaluating(each, c))
            found.unusual[key] = {change.column for change in unusual}
        for key in (fresh.keys() & self.stored.keys()) - formers.keys():
            stored = self.stored[key]
            was_filling = not (stored.complete or self.table.lateness)
            update = {
                "is_routine": was_filling or self.state.expects_change(stored),
                "last_healthy": self._last_healthy(stored, fresh[key]),
            }
            found.results[key] = fresh[key].model_copy(update=update)
        return found

    def _accepted(
        self, formers: Mapping[str, Version], fresh: ByPeriod, newest: Period
    ) -> dict[str, int]:
        """The periods that show just what an owner accepted beforehand, with that change's id."""

        def usual(key: str, change: Change) -> float:
            return self.usual.largest(change, _age(fresh[key].period, newest))

        for foreseen in self.foreseen:
            pairs = {
                key: (former, fresh[key].version)
                for key, former in formers.items()
                if not (key in foreseen.arrived or former.affected_by or self.stored[key].revised)
            }
            if pairs and foreseen.accounts_for(pairs, usual, self.table.unstable_columns):
                return dict.fromkeys(pairs, foreseen.id)
        return {}

    def _has_lost_rows(self, fresh: ByPeriod) -> bool:
        """Whether many periods have fewer rows than in their last, or last accepted, version."""
        had = {k: max(s.profile.rows, s.as_baseline.profile.rows) for k, s in self.stored.items()}
        losses = (had[key] - fresh.get(key, s).profile.rows for key, s in self.stored.items())
        lost = [rows for rows in losses if rows > 0]
        return len(lost) >= MANY and sum(lost) > _LEAST_MOVED * sum(had.values())

    def _last_healthy(self, stored: ProfileResult, result: ProfileResult) -> Version | None:
        if stored.complete and not (stored.set_aside or self._is_affected(stored)):
            # Unless its rows came from other periods, an empty one was only waiting for them.
            was_rightly_empty = result.rows_moved and not self.table.is_partitioned
            return stored.version if was_rightly_empty and not stored.profile.rows else None
        version = stored.last_healthy or stored.former
        then = version and stored.model_copy(update={"read_at": version.as_of})
        return version if then and not self.state.expects_change(then) else None

    def _former(self, result: ProfileResult) -> Version | None:
        """The version to compare with. There is none if the last one was known to be wrong."""
        stored = self.stored.get(result.period.key)
        if not (stored and stored.complete and result.complete):
            return None
        as_of = stored.read_at if self.table.is_partitioned else self.as_of
        if stored.revised and stored.former:
            return self.affected.for_comparison(stored.former, stored.period, as_of)
        # Without a fingerprint, it may be from a release that did not read it after each build.
        is_current = stored.fingerprint is not None or self.table.is_partitioned
        if stored.set_aside or not (is_current and stored.profile.rows):
            return None
        version = stored.version.model_copy(update={"as_of": as_of})
        if not self._is_affected(stored):
            return version
        if not self.is_edited:
            return None
        version = version.model_copy(update={"affected_by": self.state.incidents_in(stored)})
        # Healthy periods would show an edit. One that changes only affected ones is a repair.
        since = as_of if self._is_mostly_affected else None
        version = self.affected.for_comparison(version, stored.period, since)
        return None if {None, *version.profile.columns} <= {*version.unmeasured} else version

    @cached_property
    def _is_mostly_affected(self) -> bool:
        filled = [result for result in self.stored.values() if result.profile.rows]
        affected = (
            bool(each.former.affected_by)
            if each.former and each.revised
            else self._is_affected(each)
            for each in filled
        )
        return 2 * sum(affected) > len(filled)

    def _is_affected(self, stored: ProfileResult) -> bool:
        """Whether it was read during an incident, and is not known to be as it was before."""
        if stored.former and not self._changes(stored.former, stored):
            earlier = stored.model_copy(update={"read_at": stored.former.as_of})
            return self.state.expects_change(stored) and self.state.expects_change(earlier)
        return self.state.expects_change(stored)

    def _reread(self, result: ProfileResult, former: Version, newest: Period) -> Reread:
        """While some columns are disputed, the others go on from one version to the next."""
        stored, changes = self.stored[result.period.key], self._changes_since(former, result)
        revised = stored.revised
        # Rows that come or go hide what else has changed since the last version.
        if revised and not (None in revised and stored.profile.rows != result.profile.rows):
            since = {change.key: change for change in self._changes(stored.version, result)}
            changes = [
                c if c.column in revised else min(c, since[c.key], key=lambda each: each.size)
                for c in changes
                if c.column in revised or c.key in since
            ]
        changes = [change for change in changes if change.column not in former.unmeasured]
        disputed = dict.fromkeys(revised, max((result.read_at - former.as_of).days, 1))
        age = _age(result.period, newest)
        return Reread(result.period, age, former.profile.rows, changes, disputed)

    def _revised_again(
        self,
        screen: Screen,
        changed: Sequence[Reread],
        formers: Mapping[str, Version],
        fresh: ByPeriod,
    ) -> _Findings:
        """For the periods that have a revision, what is news since their last version."""
        steps = []
        for each in (each for each in changed if each.disputed):
            if (last := self.stored[each.period.key]).profile.rows:
                version = self.affected.last_version(last, formers[each.period.key])
                changes = self._changes(version, fresh[each.period.key])
                steps.append(Reread(each.period, each.age, last.profile.rows, changes))
        screen.mark_news(steps)
        alike: dict[str, list[tuple[Period, Change]]] = defaultdict(list)
        for step in steps:
            for change in step.news:
                alike[change.key].append((step.period, change))
        return self._worded(alike.values(), len(steps), defaultdict(dict))

    def _history_of(self, result: ProfileResult, again: tuple[Finding, ...]) -> dict[str, object]:
        """Its interim versions. Going back to one of them undoes the revisions that followed it."""
        stored = self.stored[result.period.key]
        for number, version in enumerate(stored.interims):
            if all(c.size <= LEAST_EVERYWHERE for c in self._changes(version, result)):
                return {"interims": stored.interims[:number]}
        if not again:
            return {"interims": stored.interims}
        as_of = stored.read_at if self.table.is_partitioned else max(stored.read_at, self.as_of)
        interims = (*stored.interims, stored.version.model_copy(update={"as_of": as_of}))
        return {"interims": interims[-_MOST_INTERIMS:], "since_interim": again}

    def _expired(
        self, current: Mapping[str, ProfileResult], reread: Sequence[Reread], advance: int
    ) -> list[Reread]:
        """The oldest periods of a table that keeps only so many days, or is known to be purged."""
        filled = [result.period.start for result in current.values() if result.profile.rows]
        shorter = [
            each
            for each in reread
            if any(c.column is None and c.after < c.before for c in each.changes)
            if current[each.period.key].profile.rows < self.stored[each.period.key].profile.rows
        ]
        if self.table.is_partitioned or not shorter or 2 * len(shorter) >= len(filled):
            return []
        first = min(*filled, *(each.period.start for each in shorter))
        may_be_purged = self.usual.is_purged and not self.is_edited
        if min(filled) - first > max(timedelta(advance + 1), _LONGEST_PURGE * may_be_purged):
            return []
        return [each for each in shorter if each.period.start <= min(filled)]

    def _changes_since(self, former: Version, result: ProfileResult) -> list[Change]:
        """With those that other rows hide, if a version since then had as many rows as this."""
        stored, changes = self.stored[result.period.key], self._changes(former, result)
        versions = [former, *stored.interims, *([stored.version] if stored is not result else [])]
        nearest = min(versions, key=lambda each: abs(each.profile.rows - result.profile.rows))
        if nearest is former or not stored.revised:
            return changes
        # That version cannot speak for a column that had been revised by then.
        by_then = (changes_between(former, v) for v in versions[1 : versions.index(nearest) + 1])
        seen = {None, *(change.column for change in chain(changes, *by_then))}
        return changes + [c for c in self._changes(nearest, result) if c.column not in seen]

    def _changes(self, former: Version, result: ProfileResult) -> list[Change]:
        latest = self.latest.as_baseline.profile.columns

        def is_known(change: Change) -> bool:
            """A change of schema that the newest period had already shown."""
            column = latest.get(change.column or "")
            return change.measure == "schema" and kind_of(column) == change.gained

        changes = changes_between(former, result.version, self.table.unstable_columns)
        return [change for change in changes if not is_known(change)]

    def _findings(
        self,
        screen: Screen,
        changed: Sequence[Reread],
        formers: Mapping[str, Version],
        again: _Findings,
        compared: int,
    ) -> _Findings:
        """One for each revised column of each period. A revision that lasts keeps its finding."""
        findings: dict[str, dict[str | None, Finding]] = defaultdict(dict)
        alike: dict[str, list[tuple[Period, Change]]] = defaultdict(list)
        sizes, undone = self._disputes(changed, formers)
        for each in changed:
            key = each.period.key
            for change in each.changes:
                was, is_undone = sizes.get((key, change.key), 0), change.key in undone
                is_left = was and screen.is_left_over(each, change, is_mostly_undone=is_undone)
                is_the_same = abs(change.size - was) <= _SAME_SIZE * was and not is_undone
                if (
                    was
                    and is_the_same
                    and all(f.column != change.column for f in again.get(key, ()))
                ):
                    own = (f for f in self.stored[key].findings if f.column == change.column)
                    findings[key].setdefault(change.column, next(own))
                elif is_left or change in each.news:
                    alike[change.key].append((each.period, change))
        # In a report that nobody watches, a change to a few periods is only a correction.
        least = 1 if self.table.is_watched or self.state.unfixed_from else MANY
        enough = (pairs for pairs in alike.values() if len(pairs) >= least)
        return self._worded(enough, compared, findings)

    def _worded(
        self,
        alike: Iterable[Sequence[tuple[Period, Change]]],
        compared: int,
        findings: dict[str, dict[str | None, Finding]],
    ) -> _Findings:
        """Add to the findings one for each change. Changes of one kind share their sentence."""
        filled = [each.period for each in self.stored.values() if each.profile.rows]
        for pairs in alike:
            noun = period_noun(filled or [pairs[0][0]])
            text = in_words([change for _, change in pairs], extent(noun, len(pairs), compared))
            for period, change in pairs:
                finding = finding_of(change, text)
                if not self.table.tuning.is_muted(finding.column, finding.kind):
                    findings[period.key].setdefault(change.column, finding)
        return {key: tuple(own.values()) for key, own in findings.items()}

    def _disputes(
        self, changed: Sequence[Reread], formers: Mapping[str, Version]
    ) -> tuple[dict[tuple[str, str], float], set[str]]:
        """The size that each period's revisions had, and those of which most is now undone."""
        sizes, reversals = {}, defaultdict(list)
        for each in (each for each in changed if each.disputed):
            stored = self.stored[each.period.key]
            first = {f.column: f for f in stored.findings if f.metric in ("rows", "mean")}
            for was in self._changes_since(formers[each.period.key], stored):
                if was.column in each.disputed:
                    sizes[each.period.key, was.key] = size = was.size
                    # What the column has grown by itself since then is not there to be undone.
                    if (found := first.get(was.column)) and found.expected:
                        size = min(size, abs(found.observed / found.expected - 1) or size)
                    growth = min(self.usual.typical(was), size / 2)
                    undone = was.size + growth - each.size_of(was)
                    reversals[was.key].append(undone / (size - growth))
        return sizes, {key for key, shares in reversals.items() if median(shares) >= 0.5}


def _age(period: Period, newest: Period) -> int:
    return max((newest.start - period.end).days + 1, 0)
