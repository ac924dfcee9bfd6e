"""A few of the rows that break a rule, with sensitive values masked."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from drift_watch.contracts.model import Schema
from drift_watch.warehouse.adapters.base import Relation
from drift_watch.warehouse.columns import Column
from drift_watch.warehouse.privacy.names import names_a_key
from drift_watch.warehouse.privacy.policy import MASK, Privacy, marking_of, shown

_ROWS_READ, _ROWS_KEPT, _LONGEST = 50, 5, 100
_NESTED = ("struct", "list", "map", "json", "jsonb", "variant", "object", "array", "union", "blob")


class Sampler:
    def __init__(self, batch: Relation, schema: Schema, marked: Mapping[str, bool]) -> None:
        """`marked` is the config's word on what is sensitive, which outranks the contract's."""
        self._batch = batch
        self._schema = schema
        self._marked = marked

    def of(self, where: str, column: Column | None) -> dict[str, Any]:
        """The `values` and `samples` of a violation."""
        batch, sql = self._batch, self._batch.adapter.dialect
        texts = (
            f"left({sql.text(c.sql)}, {_LONGEST}) as v{n}" for n, c in enumerate(batch.columns)
        )
        query = f"select {', '.join(texts)} from {batch.sql} where {where} limit {_ROWS_READ}"
        rows = [
            {
                c.name: self._cell(c.name, v)
                for c, v in zip(batch.columns, row.values(), strict=True)
            }
            for row in batch.adapter.execute(query)
        ]
        is_shown = column and column.name not in self.hidden
        values = dict.fromkeys(row[column.name] for row in rows) if column and is_shown else ()
        found = [value for value in values if value is not None]
        return {"values": found[:_ROWS_KEPT], "samples": rows[:_ROWS_KEPT]}

    def having(self, expressions: Sequence[str], values: Sequence[Sequence[Any]]) -> str:
        """SQL for the rows in which the expressions have any of those values."""
        sql = self._batch.adapter.dialect

        def equal(expression: str, value: Any) -> str:
            if isinstance(value, str):
                return f"({expression}) = {sql.literal(value)}"
            is_missing = value is None or str(value) in ("nan", "<NA>")
            return (
                f"({expression}) is null"
                if is_missing
                else f"({expression}) = {sql.double(repr(str(value)))}"
            )

        each = (" and ".join(map(equal, expressions, row)) for row in values)
        return " or ".join(dict.fromkeys(f"({test})" for test in each)) or "false"

    @cached_property
    def hidden(self) -> set[str]:
        """The columns whose values may not be shown."""
        fields = {field.column.casefold(): field for field in self._schema.fields}
        marked: dict[str, bool] = {}
        for column in self._batch.columns:
            field, given = fields.get(column.name.casefold()), marking_of(self._marked, column.name)
            declared = (
                field.is_sensitive if field else True
            )  # of an undeclared one nothing is known
            is_nested = column.subtype in _NESTED or bool(field and field.inside)
            is_so = next((so for so in (given, declared) if so is not None), is_nested or None)
            marked |= {} if is_so is None else {column.name: is_so}
        profile = self._batch.profile_all(Privacy(marked))
        return {
            name
            for name, column in profile.columns.items()
            if column.may_be_personal or (column.sensitive and not names_a_key(name))
        }

    def _cell(self, column: str, value: str | None) -> str | None:
        if value is None or marking_of(self._marked, column) is False:
            return value
        return MASK if column in self.hidden else shown(value, column)
