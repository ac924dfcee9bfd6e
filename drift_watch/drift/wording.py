"""A finding explains itself in one sentence, with numbers."""

from collections.abc import Sequence

from drift_watch.drift.baseline import latest_comparable
from drift_watch.drift.finding import Finding, Measurement, Metric, Run


def figure(metric: Metric, value: float) -> str:
    """A metric's value as a person would write it."""
    if metric in ("null_share", "new_value"):
        return f"{value:.1%}" if 0 < value < 0.1 else f"{value:.0%}"
    return f"{value:,.0f}" if metric == "rows" or abs(value) >= 1000 else f"{value:.4g}"


def explain(measurement: Measurement, run: Run, earlier: Sequence[Run]) -> Finding:
    before = latest_comparable(run, earlier, measurement.column)
    subject = measurement.column or "rows"
    return Finding(**dict(measurement), sentence=f"{subject}: {_change(measurement, run, before)}")


def _change(m: Measurement, run: Run, before: Run) -> str:
    observed, expected = figure(m.metric, m.observed), figure(m.metric, m.expected)
    match m.metric:
        case "rows" if not m.observed:
            return f"none arrived, where about {expected} were expected."
        case "rows":
            return f"{observed}, which is {_relative(m)} the expected {expected}."
        case "null_share":
            return f"{observed} of rows are null, against the usual {expected}."
        case "mean":
            return f"the mean is {observed}, {_relative(m)} the usual {expected}."
        case "new_value":
            return f"{observed} of rows are `{m.value}`, never seen before{_loser(m, run, before)}."
        case "schema":
            now = run.profile.columns.get(m.column or "")
            was = before.profile.columns.get(m.column or "")
            if now is None:
                return "the column is gone."
            return f"changed from {was.kind} to {now.kind}." if was else "the column is new."


def _relative(m: Measurement) -> str:
    side = "above" if m.observed > m.expected else "below"
    return f"{abs(m.observed / m.expected - 1):.0%} {side}" if m.expected else side


def _loser(m: Measurement, run: Run, before: Run) -> str:
    """The value that lost most of what the new one gained."""

    def shares(of: Run) -> dict[str, float]:
        values = of.profile.columns[m.column or ""].values or {}
        return {value: count / of.profile.rows for value, count in values.items()}

    was, now = shares(before), shares(run)
    loser = max(was, key=lambda value: was[value] - now.get(value, 0), default=None)
    if loser is None or was[loser] - now.get(loser, 0) < 0.75 * m.observed:
        return ""
    old, new = figure(m.metric, was[loser]), figure(m.metric, now.get(loser, 0))
    return f"; `{loser}` fell from {old} to {new}"
