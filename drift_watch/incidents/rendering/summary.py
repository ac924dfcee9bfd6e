"""Incidents as JSON, for other programs."""

from itertools import groupby
from typing import Any

from drift_watch.core.state.store import Transaction
from drift_watch.incidents import records
from drift_watch.incidents.analysis.cause.record import Cause
from drift_watch.incidents.decisions.tree import DecisionRecord
from drift_watch.incidents.facts import DriftOccurrence, Impact
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.recovery.plan import obstacles, plan
from drift_watch.incidents.severity import severity_of

_OF_A_RECHECK = {"asset", "partition", "comparison", "checks"}


def incident_json(tx: Transaction, incident: Incident) -> dict[str, Any]:
    """The incident as `incidents show --json` prints it."""
    trace, published = incident.trace, incident.publications
    return {
        "id": incident.id,
        "table": incident.table,
        "partition": incident.partition,
        "partitions": [occurrence.period.key for occurrence in incident.origin],
        "columns": incident.columns,
        "state": incident.state,
        "severity": severity_of(incident).level,
        "withdrawn": incident.is_withdrawn,
        "merged_into": incident.merged_into,
        "findings": [
            {**_place(occurrence), **finding.as_json()}
            for occurrence in (*incident.occurrences, *incident.outlasting)
            for finding in occurrence.findings
        ],
        "rounds": trace.rounds,
        "verdicts": {name: model.verdict for name, model in trace.verdicts.items()},
        "rests_on": {name: m.rests_on for name, m in trace.verdicts.items() if m.rests_on},
        "evidence": {
            name: [quote.as_json() for quote in model.quotes]
            for name, model in trace.verdicts.items()
            if model.quotes
        },
        "locations": sorted(trace.locations),
        "not_checked": list(trace.unchecked),
        "false_quotes": [quote.as_json() for quote in trace.false_quotes],
        "conflicts": {conflict.column: conflict.result for conflict in incident.conflicts},
        "claims": {
            c.column: c.model_dump(mode="json", include={"breaches", "stale", "unchecked"})
            for c in incident.conflicts
        },
        "rechecked": list(dict.fromkeys(r.asset for r in incident.rechecks if r.is_done)),
        "rechecks": [r.model_dump(mode="json", include=_OF_A_RECHECK) for r in incident.rechecks],
        "published": list(dict.fromkeys(p.report for p in published if p.published != "unknown")),
        "owed": [pending.model_dump() for pending in incident.pending_reviews],
        "reviews": [review.model_dump(mode="json") for review in incident.reviews],
        "handlings": [action.model_dump(mode="json") for action in incident.operator_actions],
        "holding": incident.holding,
        "cause": cause_json(incident.cause),
        "impact": _impact(incident) if incident.impact or incident.effects else None,
        "restatement": restatement_json(incident),
        "decisions": [decision_json(each.record) for each in records.decisions_of(tx, incident.id)],
    }


def _place(occurrence: DriftOccurrence) -> dict[str, Any]:
    segment = {"segment": dict(occurrence.period.segment)} if occurrence.period.segment else {}
    return {"table": occurrence.asset, "partition": occurrence.period.key, **segment}


def cause_json(cause: Cause | None) -> dict[str, Any] | None:
    return cause.model_dump(mode="json", exclude={"basis"}) if cause else None


def _impact(incident: Incident) -> dict[str, Any]:
    impact = incident.impact or Impact()
    models = {name: effect.as_json() for name, effect in incident.effects.items()}
    return {"models": models, "repairs": impact.repairs, "unrepaired": impact.unrepaired}


def restatement_json(incident: Incident) -> dict[str, Any]:
    """The restatement's state, plan, obstacles and verified partitions."""
    restatement = incident.restatement
    return {
        "state": restatement and restatement.state,
        "problem": restatement and restatement.problem,
        "obstacles": obstacles(incident),
        "plan": [item.as_json() for item in plan(incident)],
        "verified": [
            {"asset": check.asset, "partition": check.partition, **check.comparison.model_dump()}
            for check in incident.latest_verifications
        ],
    }


def skipped_json(tx: Transaction) -> list[dict[str, Any]]:
    """The columns that Scope skipped. Table-level drift has the column null."""
    groups = groupby(records.decisions_of(tx, None), key=lambda d: (d.table, d.partition, d.column))
    return [
        {
            "table": table,
            "partition": partition,
            "column": column,
            "decisions": [decision_json(stored.record) for stored in group],
        }
        for (table, partition, column), group in groups
    ]


def decision_json(record: DecisionRecord) -> dict[str, Any]:
    """A decision without its input or prompt, which only `audit show` prints."""
    return record.model_dump(mode="json", exclude={"slice": True, "call": {"message"}})
