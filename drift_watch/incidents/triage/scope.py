"""Decision 1: whether a column that the detector found has moved more than is documented."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from drift_watch.incidents.decisions.inputs import PeriodSummary, ScopeInput, WideScopeInput
from drift_watch.incidents.decisions.tree import DecisionRecord, Tree
from drift_watch.incidents.facts import Share
from drift_watch.monitoring.detection.detect import measure
from drift_watch.monitoring.detection.explaining import contrast
from drift_watch.monitoring.detection.explaining.moves import established_moves
from drift_watch.monitoring.detection.finding import Finding, PeriodProfile
from drift_watch.monitoring.project import Table
from drift_watch.monitoring.records import ProfileResult

_BASELINE_PERIODS = 56
_MOST_SHARES = 6


@dataclass(frozen=True)
class DriftCandidate:
    """The findings of one period, with the periods before it."""

    run: ProfileResult
    findings: Sequence[Finding]
    earlier: Sequence[ProfileResult]
    before: ProfileResult | None = None  # if a person named the period to compare with

    @property
    def columns(self) -> list[str | None]:
        return list(dict.fromkeys(finding.column for finding in self.findings))

    def findings_on(self, column: str | None) -> list[Finding]:
        return [finding for finding in self.findings if finding.column == column]

    def latest_revision(self) -> "DriftCandidate":
        """A second revision alone, as it differs from the version that the first had left."""
        run = self.run
        if not run.since_interim:
            return self
        again = {finding.column: finding for finding in run.since_interim}
        findings = [again.get(f.column, f) if f.revision else f for f in self.findings]
        interim = run.model_copy(update={"profile": run.interims[-1].profile, "set_aside": ()})
        return DriftCandidate(run, findings, [interim])

    def moves_in(self, column: str | None) -> dict[str, tuple[tuple[str, str], ...]]:
        """The old and new values, if the profiles prove that rows only moved between them."""
        if column is None:
            return {}
        moves = established_moves(self.run, self.earlier, self.findings_on(column))
        return {column: moves} if moves else {}

    def baseline(self, column: str) -> contrast.BaselineProfiles:
        healthy = (run for run in self.earlier if column not in run.set_aside and run.profile.rows)
        found = ((run, run.profile.columns.get(column)) for run in healthy)
        return [(run, profile) for run, profile in found if profile][-_BASELINE_PERIODS:]

    def shares_in(self, column: str | None) -> dict[str, tuple[Share, ...]]:
        """The usual and present shares of the values that moved most, if they may be shown."""
        profile = self.run.profile.columns.get(column) if column else None
        is_shown = profile and not profile.sensitive and profile.kind != "number"
        if not (column and profile and profile.values and is_shown):
            return {}
        values = contrast.Contrast(self.run, column, self.baseline(column), "values")
        shares = (
            Share(value=value, usual=values.usual.get(value, 0), now=values.now.get(value, 0))
            for value in values.by_change()
        )
        ranked = sorted(shares, key=lambda s: -abs(s.now - s.usual) - s.usual / 100)
        return {column: tuple(ranked[:_MOST_SHARES])}

    def reference_period(self, column: str | None) -> ProfileResult | None:
        """The period that a person named or, for slow creep, one from before it began."""
        keys = {finding.creep_from for finding in self.findings_on(column)}
        return self.before or next((run for run in self.earlier if run.period.key in keys), None)

    def compared_with(
        self, column: str | None, apart_from: Callable[[PeriodProfile], bool] | None = None
    ) -> PeriodProfile:
        ordinary = [run for run in self.earlier if not (apart_from and apart_from(run))]
        earlier = ordinary or self.earlier
        return self.reference_period(column) or contrast.latest_comparable(
            self.run, earlier, column
        )


def summary(run: PeriodProfile, column: str | None) -> PeriodSummary:
    profile = None if column is None else run.profile.columns.get(column)
    return PeriodSummary(run=run.period.key, rows=run.profile.rows, name=column, column=profile)


def decide_scope(
    tree: Tree, candidate: DriftCandidate, column: str | None, table: Table
) -> list[DecisionRecord]:
    run, findings, country = candidate.run, candidate.findings_on(column), table.tuning.country
    # A pattern says how a period differs from others, and not that it changes afterwards.
    patterns = () if any(finding.revision for finding in findings) else table.patterns
    covering = [pattern for pattern in patterns if pattern.covers(run.period, country)]
    by_finding = [[p for p in covering if p.applies_to(column, f.metric)] for f in findings]
    # A pattern for the mean must not excuse new values in the same column.
    documented = [p for found in by_finding for p in found] if all(by_finding) else []

    def is_under_them(other: PeriodProfile) -> bool:
        return bool(documented) and all(p.covers(other.period, country) for p in documented)

    question = ScopeInput(
        before=summary(candidate.compared_with(column, apart_from=is_under_them), column),
        after=summary(run, column),
        patterns=tuple(documented),
    )

    def widen() -> WideScopeInput:
        if candidate.before is None:
            return WideScopeInput(**dict(question), history=tuple(findings))
        moved = {finding.metric for finding in findings}
        measured = measure(run, candidate.earlier, column, table.tuning)
        history = [measurement for measurement in measured if measurement.metric in moved]
        is_enough = {m.metric for m in history} == moved or any(m.is_unusual for m in history)
        return WideScopeInput(**dict(question), history=tuple(history) if is_enough else ())

    subject = f"{run.asset}.{column}" if column is not None else run.asset
    return tree.decide(f"{subject} in {run.period.key}", question, widen)
