"""A table's time column as its contract means it, for the gate and for profiles alike."""

from dataclasses import replace

from drift_watch.contracts.model import Field, Schema
from drift_watch.contracts.odcs.physical_types import PhysicalType
from drift_watch.warehouse.columns import Column


def time_field(name: str | None, schema: Schema | None) -> Field | None:
    wanted = (name or "").strip('"`').casefold()
    return (
        next((f for f in schema.fields if f.column.casefold() == wanted), None) if schema else None
    )


def as_meant(time: Column, field: Field | None) -> Column:
    if field is None or time.has_offset or time.type == "DATE":
        return time
    # ODCS 3.0 has no other logical type for a timestamp.
    is_a_date = field.type == "date" and PhysicalType.parse(field.physical_type).kind != "timestamp"
    return replace(time, zone=field.timezone, is_a_date_at_midnight=is_a_date)
