"""Check one batch against one object of a contract."""

import io
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from drift_watch.contracts.gate.validation.queries import BatchQueries, evaluate_rule
from drift_watch.contracts.gate.validation.samples import Sampler
from drift_watch.contracts.gate.validation.suite import (
    ExpectationCheck,
    PythonCheck,
    SqlCheck,
    checks,
)
from drift_watch.contracts.gate.validation.typed import (
    FILES,
    BatchForm,
    Typed,
    as_declared,
    declared_columns,
    typed,
    typed_columns,
)
from drift_watch.contracts.gate.validation.user_suite import UserSuite
from drift_watch.contracts.model import (
    NO_ROWS,
    NUMBERS,
    TIMES,
    Field,
    NotEnforced,
    Rule,
    Schema,
    Violation,
)
from drift_watch.contracts.odcs.values import seconds
from drift_watch.contracts.producer.event_rules import passes_rule
from drift_watch.core.periods import now
from drift_watch.warehouse.adapters.base import Limits, Relation
from drift_watch.warehouse.columns import Column

if TYPE_CHECKING:
    from drift_watch.contracts.gate.validation.expectations import Validator

_MOST_SAMPLED = 20


@dataclass(frozen=True)
class AuditSubject:
    """A batch, and what is known of where it goes."""

    rows: Relation
    form: BatchForm = "table"
    as_of: datetime = field(default_factory=now)  # when it should have been fresh
    timezone: str = "UTC"  # of its times that have no offset
    belongs: str | None = None  # SQL for the rows that are of its partition
    # The published rows that it would stand beside, on the same engine, each with its condition.
    beside: Callable[[], Iterable[tuple[Relation, str]]] = tuple
    sensitive: Mapping[str, bool] = field(default_factory=dict)
    not_text: Mapping[str, int] = field(default_factory=dict)  # of a frame's columns of objects
    error_cells: Mapping[str, str] = field(default_factory=dict)  # by column, SQL for their rows
    suite: object = None  # the user's own, or the path of one
    timeout_seconds: float = Limits.seconds  # for a query of the user's, on DuckDB


@dataclass(frozen=True)
class AuditReport:
    rows: int
    violations: tuple[Violation, ...]
    not_enforced: tuple[NotEnforced, ...]

    @property
    def passed(self) -> bool:
        return not any(violation.blocks for violation in self.violations)

    def as_warnings(self) -> "AuditReport":
        """But for rows of another partition, which publishing would double."""
        warnings = (v.model_copy(update={"blocks": v.rule == "partition"}) for v in self.violations)
        return replace(self, violations=tuple(warnings))


def audit(subject: AuditSubject, schema: Schema) -> AuditReport:
    """Check a batch against every rule, and return what it breaks and what was not checked."""
    with validator_type().on(subject.rows.adapter) as validator:
        return _Audit(subject, schema).report(validator)


class _Audit:
    def __init__(self, subject: AuditSubject, schema: Schema) -> None:
        self._subject = subject
        self._schema = schema
        self._batch = subject.rows
        self._columns = typed_columns(subject.rows, schema, subject.form)
        for name, each in self._columns.items():
            if errors := subject.error_cells.get(each.column.name):
                self._columns[name] = each.without(f"({errors})")
        self._sampler = Sampler(subject.rows, schema, subject.sensitive)
        self._rows = self._batch.count()

    def report(self, validator: "Validator") -> AuditReport:
        found: list[Violation | NotEnforced] = list(self._of_the_table())
        broken: dict[Rule, tuple[int, list[str]]] = {}
        for rule, count, having in self._run_checks(validator, found):
            rows, where = broken.get(rule, (0, []))
            broken[rule] = (rows + count, [*where, having])
        for rule in self._schema.rules:
            found += self._of_rows(rule, *broken.get(rule, (0, [])))
        found += self._repeats_of_published_rows()
        found += self._of_the_users_queries(validator)
        return AuditReport(
            self._rows,
            tuple(each for each in found if isinstance(each, Violation)),
            (*self._not_enforced(), *(each for each in found if isinstance(each, NotEnforced))),
        )

    def _run_checks(
        self, validator: "Validator", errors: list[Violation | NotEnforced]
    ) -> Iterator[tuple[Rule, int, str]]:
        """For each: its rule, how many rows break it, and SQL for some of those."""
        compiled = list(checks(self._schema, self._columns, self._batch.adapter))
        probes = [check for check in compiled if isinstance(check, ExpectationCheck)]
        for probe, found in zip(
            probes, validator.run(self._batch, self._rows, probes), strict=True
        ):
            yield probe.rule, found.rows, self._sampler.having(probe.values, found.values)
            if found.error:
                message = f"the rule could not be evaluated: {found.error}."
                errors.append(self._violation(probe.rule, 0, message))
        for check in compiled:
            if isinstance(check, SqlCheck):
                yield check.rule, self._batch.count(check.is_broken), f"({check.is_broken})"
            elif isinstance(check, PythonCheck):
                rows, values = 0, list[tuple[str]]()
                for value, count in self._batch.counted_values(check.text):
                    if not passes_rule(check.rule, check.field, value):
                        rows += count
                        values += [(value,)] * (len(values) < _MOST_SAMPLED)
                yield check.rule, rows, self._sampler.having([check.text], values)

    def _of_the_users_queries(self, validator: "Validator") -> Iterator[Violation | NotEnforced]:
        subject, schema, batch = self._subject, self._schema, self._batch
        fields = [field for field in schema.fields if field.column in self._columns]
        declared = [as_declared(field, self._columns[field.column]) for field in fields]
        by_name = {column.name: column for column in declared}
        columns = [by_name.get(column.name, column) for column in batch.columns]
        absent = [_null_column(f, batch) for f in schema.fields if f.column not in self._columns]
        with BatchQueries(
            batch,
            [*columns, *absent],
            subject.timeout_seconds,
            (schema.name, schema.table),
            lambda: [table.sql for table, _ in subject.beside()],
        ) as queries:
            for rule in (rule for rule in schema.rules if rule.kind == "sql"):
                yield from evaluate_rule(rule, queries, batch, self._rows, self._sampler)
        if subject.suite is not None:
            # In a suite only {batch} is the batch, so a query can compare it with its table.
            with BatchQueries(batch, [*columns, *absent], subject.timeout_seconds) as queries:
                rows = Relation(batch.adapter, batch.sql, columns)
                is_a_file = subject.form in FILES
                suite = UserSuite(validator, rows, queries, self._sampler, has_types=not is_a_file)
                yield from suite.violations(subject.suite)

    def _of_the_table(self) -> Iterator[Violation | NotEnforced]:
        for rule in self._schema.rules:
            if rule.kind == "row_count" and self._rows not in rule.within:
                yield self._violation(
                    rule, self._rows, f"it has {self._rows:,} rows, not {rule.within}."
                )
            elif rule.kind == "freshness":
                yield from self._staleness(rule)
            elif rule.kind == "undeclared":
                known = {typed.column.name for typed in self._columns.values()}
                for name in (c.name for c in self._batch.columns if c.name not in known):
                    violation = self._violation(
                        rule, self._rows, "it is not declared in the contract."
                    )
                    yield violation.model_copy(update={"column": name})
        for column in self._batch.columns:
            errors = self._subject.error_cells.get(column.name)
            if errors and (rows := self._batch.count(errors)):
                message = f"{_rows(rows)} an error cell of a spreadsheet."
                samples = self._sampler.of(errors, column)
                yield Violation(
                    column=column.name, rule="error_cell", rows=rows, message=message, **samples
                )
        strays = f"not coalesce({self._subject.belongs}, false)"
        if self._subject.belongs and (rows := self._batch.count(strays)):
            message = f"{_rows(rows)} outside the partition that is being built."
            samples = self._sampler.of(strays, None)
            yield Violation(column=None, rule="partition", rows=rows, message=message, **samples)

    def _of_rows(self, rule: Rule, rows: int, where: list[str]) -> Iterator[Violation]:
        typed = self._columns.get(rule.column or "")
        if rule.column and typed is None:  # an optional column may be left out, and is then null
            if rule.kind == "required" or (None in rule.values and self._is_over(rule, self._rows)):
                yield self._violation(rule, self._rows, "it is required, and is missing.")
            return
        if rule.kind == "type" and typed and not (typed.is_read_in_python and rows):
            rows, where = self._of_another_type(rule.text, typed)
        if where and self._is_over(rule, rows):
            fault = (
                {"required": "null", "unique": "repeated"}.get(rule.kind) if rule.column else None
            )
            message = f"{_rows(rows)} {fault if fault and rule.is_absolute else f'not {rule}'}."
            if 0 not in rule.tolerance:  # as with mustBeBetween: [0, 5], which leaves out 0
                needed = f"{rule.tolerance}{'% of' if rule.is_in_percent else ''} rows"
                plain = replace(rule, tolerance=NO_ROWS)
                message = f"{_rows(rows)} not {plain}, and the contract asks for {needed}."
            if rule.kind == "type" and typed and self._subject.form in ("table", "frame"):
                message += f" The column is {typed.column.type}."
            yield self._violation(rule, rows, message, " or ".join(where))

    def _of_another_type(self, kind: str, typed: Typed) -> tuple[int, list[str]]:
        """One word among numbers makes their column text. It is that value which is reported."""
        not_text = self._subject.not_text.get(typed.column.name, 0)
        if kind == "string" and not typed.is_wrong:
            return not_text, ["false"]
        rows = self._batch.count(typed.is_wrong) if typed.is_wrong else 0
        if typed.is_wrongly_text and (not_text or not rows):
            present = f"{typed.column.sql} is not null"
            texts = self._batch.count(present) - not_text
            is_spelt_alike = kind in (*NUMBERS, *TIMES, "time", "boolean")
            if texts > rows or (texts and not is_spelt_alike):
                return texts, ["false" if not_text else present]
        return rows, [typed.is_wrong or "false"]

    def _is_over(self, rule: Rule, rows: int) -> bool:
        return not (rule.is_in_percent and not self._rows) and not rule.tolerates(rows, self._rows)

    def _staleness(self, rule: Rule) -> Iterator[Violation | NotEnforced]:
        own, declared = self._columns.get(rule.columns[0]), self._schema.field_of(rule.columns[0])
        latest = self._latest(declared, own) if own and declared and not own.is_unreadable else None
        is_unread = own and declared and (own.is_unreadable or declared.has_unknown_format)
        if (
            latest is None
            and own
            and is_unread
            and self._batch.count(f"{own.column.sql} is not null")
        ):
            yield NotEnforced(rule.column, rule.kind, "its times cannot be read")
            return
        if latest is None or not (own and declared):
            yield self._violation(rule, self._rows, "it has no timestamp to check freshness by.")
            return
        is_a_day = own.column.type == "DATE" or declared.type == "date"  # which lasts till its end
        age = self._subject.as_of.timestamp() - latest - 86400 * is_a_day
        if age not in rule.within:
            at = f"{self._subject.as_of.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
            message = f"at {at} its latest row was {age / 3600:,.1f} hours old; it must be {rule}."
            yield self._violation(rule, self._rows, message)

    def _latest(self, declared: Field, own: Typed) -> float | None:
        zone = declared.timezone or self._subject.timezone
        declared = replace(declared, timezone=zone)
        own = typed(declared, own.column, self._batch, self._subject.form)
        if own.is_read_in_python:
            times = []
            for value, _ in self._batch.counted_values(own.value):
                with suppress(ValueError, OverflowError):  # a violation of its own
                    times.append(seconds(value, declared))
            return max(times, default=None)
        [row] = self._batch.adapter.execute(f"select max({own.value}) as n from {self._batch.sql}")
        if row["n"] is None or own.zone is None:
            return row["n"] and float(row["n"])
        offset = self._subject.as_of.astimezone(ZoneInfo(zone)).utcoffset() or timedelta()
        return float(row["n"]) - offset.total_seconds()

    def _repeats_of_published_rows(self) -> Iterator[Violation]:
        keys = [
            rule
            for rule in self._schema.rules
            if rule.kind == "unique"
            and rule.is_absolute
            and set(rule.columns) <= self._columns.keys()
        ]
        found: dict[Rule, Violation] = {}
        for published, where in self._subject.beside() if keys and self._rows else ():
            theirs = declared_columns(published, self._schema, "table")
            for rule in (rule for rule in keys if set(rule.columns) <= theirs.keys()):
                repeated = self._is_among(rule, published, theirs, where)
                if rows := self._batch.count(repeated):
                    rows = min(rows + (found[rule].rows if rule in found else 0), self._rows)
                    message = f"{_rows(rows)} already published, by another batch."
                    found[rule] = self._violation(rule, rows, message, repeated)
        yield from found.values()

    def _is_among(
        self, rule: Rule, published: Relation, theirs: Mapping[str, Column], where: str
    ) -> str:
        sql = self._batch.adapter.dialect
        pairs = [(self._columns[name].column, theirs[name]) for name in rule.columns]
        sides = [
            (a.sql, b.sql) if a.kind == b.kind else (sql.text(a.sql), sql.text(b.sql))
            for a, b in pairs
        ]
        listed = ", ".join(f"{other} as drift_watch_{n}" for n, (_, other) in enumerate(sides))
        same = " and ".join(f"drift_watch_{n} = {own}" for n, (own, _) in enumerate(sides))
        others = f"(select {listed} from {published.sql} where {where}) as published"
        return f"exists (select 1 from {others} where {same})"

    def _not_enforced(self) -> Iterator[NotEnforced]:
        yield from self._schema.not_enforced
        for each in self._schema.fields:
            if each.inside and (each.inside.fields or each.inside.not_enforced):
                yield NotEnforced(
                    each.column, "its inner fields", "only `contract check` checks them"
                )
        for rule in self._schema.rules if not self._rows else ():
            if rule.is_in_percent:
                yield NotEnforced(rule.column, rule.kind, "an empty batch has no percentages")

    def _violation(
        self, rule: Rule, rows: int, message: str, where: str | None = None
    ) -> Violation:
        typed = self._columns.get(rule.column or "")
        samples = self._sampler.of(where, typed.column if typed else None) if where else {}
        return Violation(
            column=rule.column if rule.kind != "freshness" else None,
            rule=rule.kind,
            rows=rows,
            blocks=rule.blocks,
            message=message,
            **samples,
        )


def _null_column(field: Field, batch: Relation) -> Column:
    """An optional column that the batch leaves out."""
    kind = batch.adapter.dialect.column_type(field.type)
    return Column(field.column, "VARCHAR", f"cast(null as {kind})")


def _rows(count: int) -> str:
    return f"{count:,} {'row is' if count == 1 else 'rows are'}"


@cache
def validator_type() -> "type[Validator]":
    """Import Great Expectations, and return the class that runs it."""
    with warnings.catch_warnings(action="ignore"):  # about each optional package that it finds
        _rule_out_unusable_spark_connect()
        from drift_watch.contracts.gate.validation.expectations import Validator
    return Validator


def _rule_out_unusable_spark_connect() -> None:
    """Great Expectations imports Spark Connect if it can, and expects at worst an ImportError.

    But if Connect's packages are missing and the main module has no file, as under `python -c`,
    PySpark takes the process for one of its doctests, says so, and exits with code 0.
    """
    try:
        with suppress(ImportError), redirect_stderr(io.StringIO()):
            import_module("pyspark.sql.connect")
    except SystemExit:
        sys.modules["pyspark.sql.connect"] = None  # type: ignore[assignment]  # now an ImportError
