"""Decision 1. The detector nominates the columns that moved; Scope decides about each."""

from collections.abc import Sequence
from dataclasses import dataclass

from drift_watch.drift.baseline import latest_comparable
from drift_watch.drift.detect import measure
from drift_watch.drift.finding import Finding, Run
from drift_watch.drift.patterns import Pattern
from drift_watch.tree.decide import DecisionRecord, Tree
from drift_watch.tree.slices import RunSummary, ScopeSlice, WideScopeSlice
from drift_watch.watching.records import Observation


@dataclass(frozen=True)
class Nomination:
    """What moved in one run."""

    run: Observation
    findings: Sequence[Finding]
    earlier: Sequence[Observation]
    before: Observation | None = None  # if a person named the run to compare with

    @property
    def columns(self) -> list[str | None]:
        return list(dict.fromkeys(finding.column for finding in self.findings))

    def findings_on(self, column: str | None) -> list[Finding]:
        return [finding for finding in self.findings if finding.column == column]

    def compared_with(self, column: str | None) -> Run:
        return self.before or latest_comparable(self.run, self.earlier, column)


def summary(run: Run, column: str | None) -> RunSummary:
    profile = None if column is None else run.profile.columns.get(column)
    return RunSummary(run=run.period.key, rows=run.profile.rows, column=profile)


def decide_scope(
    tree: Tree, nomination: Nomination, column: str | None, patterns: Sequence[Pattern]
) -> list[DecisionRecord]:
    run, findings = nomination.run, nomination.findings_on(column)
    by_finding = [
        [p for p in patterns if p.speaks_of(run.period, column, finding.metric)]
        for finding in findings
    ]
    # A pattern for the mean must not excuse new values in the same column.
    documented = [p for found in by_finding for p in found] if all(by_finding) else []
    question = ScopeSlice(
        before=summary(nomination.compared_with(column), column),
        after=summary(run, column),
        patterns=tuple(documented),
    )

    def widen() -> WideScopeSlice:
        if nomination.before is None:
            return WideScopeSlice(**dict(question), history=tuple(findings))
        measured = list(measure(run, nomination.earlier))
        history = [m for m in measured if any(m.is_same_metric(f) for f in findings)]
        is_whole = len(history) == len(findings) or any(m.is_unusual for m in history)
        return WideScopeSlice(**dict(question), history=tuple(history) if is_whole else ())

    subject = f"{run.asset}.{column}" if column is not None else run.asset
    return tree.decide(f"{subject} in {run.period.key}", question, widen)
