"""How a contract says a table's time column is to be read, by the gate and by profiles."""

from dataclasses import replace

from drift_watch.contracts.model import Field, Schema
from drift_watch.contracts.odcs.physical_types import PhysicalType
from drift_watch.warehouse.columns import Column


def time_field(name: str | None, schema: Schema | None) -> Field | None:
    """Return the schema's field for the time column `name`, ignoring quotes and case."""
    wanted = (name or "").strip('"`').casefold()
    fields = schema.fields if schema else ()
    return next((field for field in fields if field.column.casefold() == wanted), None)


def with_contract_time(time: Column, field: Field | None) -> Column:
    """Return the column with the contract's time zone, and marked if it only holds dates."""
    if field is None or time.has_offset or time.type == "DATE":
        return time
    # ODCS 3.0 has no other logical type for a timestamp.
    is_a_date = field.type == "date" and PhysicalType.parse(field.physical_type).kind != "timestamp"
    return replace(time, zone=field.timezone, is_a_date_at_midnight=is_a_date)
