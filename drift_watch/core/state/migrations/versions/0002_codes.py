"""Give findings and assumed verdicts codes, rename some fields, and add what versions need.

The sentences here are format 1's, and must never be reworded. The sealed decisions and walks hold
no finding and no such verdict, so they and their seals are left as they are.
"""

import json
import re
from collections.abc import Callable
from typing import Any

from alembic import op
from sqlalchemy import Boolean, Column, MetaData, String, Table, Text, false, select, tuple_

revision = "0002"
down_revision = "0001"

Json = dict[str, Any]

_ROWS_AT_ONCE = 50
_CAUSES: list[tuple[str, str, Callable[[str], str] | None]] = [  # wording, code, parameter
    ("a change of letter case", "letter_case", None),
    ("padding with spaces", "padding", None),
    ("a change of punctuation", "punctuation", None),
    ("a change of format", "format", None),
    ("a default in place of nulls", "default_for_null", None),
    ("()empty in place of nulls", "default_for_null", str),
    ("`(.*)` in place of nulls", "default_for_null", lambda value: value.replace("␣", " ")),
    ("a change of unit, times (.*)", "unit", lambda n: f"{int(n.replace(',', '')):g}"),
    ("a change of unit, divided by (.*)", "unit", lambda n: f"{1 / int(n.replace(',', '')):g}"),
    ("some rows in another unit", "unit_of_some_rows", None),
    ("a flipped sign", "flipped_sign", None),
    ("a clock or time zone that is (.*) h ahead", "clock", str),
    ("a clock or time zone that is (.*) h behind", "clock", "-{}".format),
    ("a swap with (.*)", "swap", str),
    ("a replay", "replay", None),
    ("the lost rows are those that had it", "lost_rows", None),
]
_SCHEMA_CHANGES = {"the column is new.": "added", "the column is gone.": "removed"}
_ASSUMPTIONS = {
    "no dbt run has saved its present SQL": "sql_not_saved",
    "the lineage changed after the triage": "lineage_changed",
    "the triage could not finish": "triage_failed",
    "the deciders could not tell": "undecided",
    "retries ran out with lines still to look at": "undecided",
    "the parser finds a use that the deciders rejected": "undecided",
}


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        # Every writer reads this table first, so none in the old format can overlap the upgrade.
        op.execute("lock table alembic_version")
    op.add_column("builds", Column("has_failed", Boolean, nullable=False, server_default=false()))
    keys = (Column(name, String, primary_key=True) for name in ("deployment", "asset"))
    op.create_table("usual_revisions", *keys, Column("body", Text, nullable=False))
    # Each table is read once more, so that its profiles get fingerprints before its next build.
    _rewrite("table_states", lambda state: state.update(is_requested=False, is_fingerprinted=False))
    _rewrite("profiles", _code_profile)
    _rewrite("tasks", _code_task)
    _rewrite("incidents", _code_incident)


def _rewrite(name: str, change: Callable[[Json], None]) -> None:
    """Change the records of every deployment, a few at a time."""
    connection = op.get_bind()
    table = Table(name, MetaData(), autoload_with=connection)
    key = tuple_(*table.primary_key)
    query = select(table.c.body, *table.primary_key)
    page = query = query.order_by(*table.primary_key).limit(_ROWS_AT_ONCE)
    while rows := connection.execute(page).all():
        for body, *at in rows:
            update = table.update().where(key == tuple(at))
            connection.execute(update.values(body=_changed(str(body), change)))
        page = query.where(key > tuple(at))


def _changed(text: str, change: Callable[[Json], None]) -> str:
    try:
        change(record := json.loads(text))
    except (ValueError, LookupError, TypeError, AttributeError):
        return text  # a damaged record is reported when it is read, and must not lock the store
    return json.dumps(record, ensure_ascii=False, separators=(",", ":"))


def _code_task(task: Json) -> None:
    if task["kind"] == "triage" and task["evidence"]:
        task["evidence"] = _changed(task["evidence"], _code_profile)


def _code_profile(profile: Json) -> None:
    for evaluation in filter(None, (profile.get("judgement"), profile.get("glance"))):
        _code_findings(evaluation["findings"])
    _rename(profile, judgement="evaluation")
    profile.pop("sure_since", None)  # it is worked out from the builds


def _code_incident(incident: Json) -> None:
    for occurrence in (*incident["origin"], *incident["downstream"]):
        _code_findings(occurrence["findings"])
        _rename(occurrence, mended_at="fixed_at")
        if fixed_at := occurrence.get("fixed_at"):
            occurrence["fix"] = {"earliest": fixed_at, "read_at": fixed_at}
    for partition in incident["copies"]:
        _rename(partition, holds_drift="is_affected")
    _rename(incident, copies="affected_partitions", handlings="operator_actions")
    _rename(incident["trace"], spared_behind="unreached")
    for model in incident["trace"]["verdicts"].values():
        if model["verdict"] == "assumed":
            model["code"] = _ASSUMPTIONS.get(model["reason"], "unreadable")


def _rename(record: Json, **names: str) -> None:
    record |= {new: record.pop(old) for old, new in names.items() if old in record}


def _code_findings(findings: list[Json]) -> None:
    for finding in findings:
        if finding["metric"] == "schema":
            ending = finding["sentence"].rpartition(": ")[2]
            finding["schema_change"] = _SCHEMA_CHANGES.get(ending, "retyped")
        for wording, code, parameter in _CAUSES:
            if match := re.fullmatch(wording, finding["cause"] or "", re.DOTALL):
                finding |= {
                    "cause_code": code,
                    "cause_parameter": parameter and parameter(match[1]),
                }
