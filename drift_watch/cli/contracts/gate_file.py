"""Check a file as the gate would check a batch."""

from collections import Counter
from pathlib import Path

from drift_watch.cli.files.file_session import FileSession
from drift_watch.cli.options import DEFAULT_CONFIG
from drift_watch.cli.output import print_result
from drift_watch.config.loading import load_config
from drift_watch.contracts.gate.validation.audit import AuditReport, AuditSubject, audit
from drift_watch.contracts.gate.validation.typed import BatchForm
from drift_watch.contracts.model import TIMES, Field
from drift_watch.contracts.odcs.loading import load_schema
from drift_watch.core.documents.blocks import Document, Item, Span, sections_of
from drift_watch.core.periods import now, parse_time
from drift_watch.core.wording import plural
from drift_watch.incidents.rendering.note.batch import violation_items
from drift_watch.warehouse.adapters.base import Limits
from drift_watch.warehouse.files.reader import kind_of
from drift_watch.warehouse.files.workbook import error_cells_in

_FORMS: dict[str, BatchForm] = {"delimited": "text", "workbook": "workbook", "json": "json"}


def gate_file(
    session: FileSession, reference: str, file: str, suite: Path | None, as_of: str | None
) -> tuple[str, AuditReport]:
    """Read the file as the contract says, and return the contract's name and the audit."""
    contract, schema = load_schema(reference, session.name_of(file))
    moment = parse_time(as_of) if as_of else now()
    # So that the id 007 is not the number 7.
    text = [
        field.column
        for field in schema.fields
        if field.type in ("string", None) or field.time_format or _is_spelt_out(field)
    ]
    hidden = [field.column for field in schema.fields if field.is_sensitive]
    runs_queries = suite is not None or any(rule.kind == "sql" for rule in schema.rules)
    # JSON may give some in two ways: an integer stored as text may be 12 or "12".
    types = {f.column: None if _is_spelt_out(f) or f.stored_as else f.type for f in schema.fields}
    not_text = Counter[str]()
    reading = {"declared": types, "count_not_text": lambda column: not_text.update([column])}
    with session.opened(file, text, hidden, is_strict=True, **reading) as table:
        session.require_columns([column.name for column in table.columns])
        session.status(f"Checking {file}")
        form = _FORMS.get(kind_of(file), "table")
        subject = AuditSubject(
            table,
            form,
            moment,
            sensitive=session.marked,
            not_text=not_text,
            error_cells=error_cells_in(table.columns) if form in ("text", "workbook") else {},
            suite=suite,
            timeout_seconds=_time_limit() if runs_queries else Limits.seconds,
        )
        return f"{contract.id} {contract.version}", audit(subject, schema)


def _is_spelt_out(field: Field) -> bool:
    return field.has_unknown_format or (field.is_text and field.type not in TIMES)


def _time_limit() -> float:
    """The query timeout of the project in this folder, or else the default."""
    if not DEFAULT_CONFIG.is_file():
        return Limits.seconds
    return load_config(DEFAULT_CONFIG).settings.warehouse.timeout_seconds


def print_report(file: str, contract: str, report: AuditReport, as_json: bool) -> None:
    data = {
        "passed": report.passed,
        "rows": report.rows,
        "violations": [violation.model_dump(mode="json") for violation in report.violations],
        "not_enforced": [each.as_json() for each in report.not_enforced],
    }
    sections = {
        "Violations": tuple(violation_items(report.violations)),
        "Not enforced": tuple(Item((Span(f"{each}."),)) for each in report.not_enforced),
    }
    verdict = Span("Passed", "good") if report.passed else Span("Failed", "alarm")
    lead = (verdict, Span(f": checked {plural(report.rows, 'row')} against {contract}."))
    print_result(as_json, data, Document(file, lead, sections_of(sections)))
