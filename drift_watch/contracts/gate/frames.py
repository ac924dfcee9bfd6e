"""A pandas frame, into the quarantine and out again."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import UUID

from drift_watch.contracts.gate import quarantine
from drift_watch.core.records import Record
from drift_watch.warehouse.adapters.base import Relation, WarehouseAdapter
from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter

if TYPE_CHECKING:
    import pandas as pd

_INDEX = "drift_watch_index"
_EXACT = "drift_watch_python_{}"  # by the number of the column whose objects it describes


class Shape(Record):
    """What a table forgets of a frame."""

    dtypes: Mapping[str, str]
    index: tuple[str, ...] = ()  # the columns that hold it
    is_index_a_column: bool = False
    objects: tuple[int, ...] = ()  # the columns that no SQL type holds unchanged

    @classmethod
    def of(cls, frame: "pd.DataFrame") -> "Shape":
        named = _with_named_index(frame)
        index = tuple(str(name) for name in named.index.names if name is not None)
        flat, is_column = _flat(named), set(index) <= set(frame.columns)
        dtypes = {str(name): str(kind) for name, kind in flat.dtypes.items()}
        return cls(dtypes=dtypes, index=index, is_index_a_column=is_column, objects=_untyped(flat))


def registered(adapter: DuckDBAdapter, frame: "pd.DataFrame", name: str = "frame") -> Relation:
    """The frame as a table of the embedded DuckDB."""
    return adapter.register_exactly(_flat(frame), name)


def not_text(frame: "pd.DataFrame") -> dict[str, int]:
    """By column of objects, how many are not strings. DuckDB would make text of them all."""
    return {
        str(name): sum(not isinstance(v, str | UUID) for v in values.dropna())
        for name, values in _flat(frame).items()
        if values.dtype == object
    }


def _flat(frame: "pd.DataFrame") -> "pd.DataFrame":
    """A named index is data, unless it only repeats a column."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return (frame.reset_index(levels) if levels else frame).reset_index(drop=True)


def _with_named_index(frame: "pd.DataFrame") -> "pd.DataFrame":
    is_plain = list(frame.index.names) != [None] or list(frame.index) == list(range(len(frame)))
    return frame if is_plain else frame.rename_axis(_INDEX)


def _untyped(frame: "pd.DataFrame") -> tuple[int, ...]:
    def fits_a_type(values: "pd.Series") -> bool:
        kinds = set(map(type, values))
        if kinds == {int}:
            return all(abs(value) < 2**63 for value in values)
        return len(kinds) <= 1 and kinds <= {str, bool, float, date, Decimal}

    columns = enumerate(values for _, values in frame.items())
    return tuple(n for n, c in columns if c.dtype == object and not fits_a_type(c.dropna()))


def _to_keep(frame: "pd.DataFrame") -> "pd.DataFrame":
    """Objects that fit no SQL type become text that people can correct, beside an exact copy."""
    from drift_watch.contracts.gate.python_values import written

    frame = _flat(_with_named_index(frame))
    for number in _untyped(frame):
        values = frame.iloc[:, number]
        texts = [None if null else str(v) for v, null in zip(values, values.isna(), strict=True)]
        frame[_EXACT.format(number)] = list(map(written, zip(texts, values, strict=True)))
        frame.isetitem(number, texts)
    return frame


def keep_in_database(adapter: WarehouseAdapter, table: str, frame: "pd.DataFrame") -> None:
    """Write the frame to that table of the quarantine."""
    adapter.write_frame(f"{quarantine.SCHEMA}.{table}", _to_keep(frame))


def keep_in_file(file: Path, frame: "pd.DataFrame") -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with DuckDBAdapter() as adapter:
        adapter.connection.table(registered(adapter, _to_keep(frame)).sql).write_parquet(str(file))


def from_database(adapter: WarehouseAdapter, table: str, shape: Shape) -> "pd.DataFrame":
    """A quarantined frame, with the types and index that it came with."""
    query = f"select * from {quarantine.SCHEMA}.{table}"
    return _reshaped(adapter.read_frame(query, _kept_columns(shape)), shape)


def from_file(file: Path, shape: Shape) -> "pd.DataFrame":
    with DuckDBAdapter() as adapter:
        query = f"from read_parquet({adapter.dialect.literal(str(file))})"
        return _reshaped(adapter.read_frame(query, _kept_columns(shape)), shape)


def _kept_columns(shape: Shape) -> list[str]:
    return [*shape.dtypes, *map(_EXACT.format, shape.objects)]


def _restored(texts: "pd.Series", copies: "pd.Series") -> "pd.Series":
    """A cell that someone has corrected or added gets the type that most of the others have."""
    import pandas as pd

    from drift_watch.contracts.gate.python_values import as_type, read

    now = [text if isinstance(text, str) else None for text in texts]
    kept = [read(copy) if isinstance(copy, str) else (None, None) for copy in copies]
    cells = [(text, *copy) for text, copy in zip(now, kept, strict=True)]
    kinds = Counter(type(value) for text, was, value in cells if text and text == was)
    usual = max(kinds, key=kinds.__getitem__, default=str)
    values = [value if text == was else text and as_type(text, usual) for text, was, value in cells]
    return pd.Series(values, dtype=object)


def _reshaped(frame: "pd.DataFrame", shape: Shape) -> "pd.DataFrame":
    frame.columns = _kept_columns(shape)
    for number in shape.objects:
        name = frame.columns[number]
        frame[name] = _restored(frame[name], frame.pop(_EXACT.format(number)))
    for name, kind in shape.dtypes.items():
        had_no_zone = kind.startswith("datetime64") and "," not in kind
        if had_no_zone and getattr(frame[name].dtype, "tz", None):
            frame[name] = frame[name].dt.tz_convert(None)
        with suppress(TypeError, ValueError):  # it then keeps the type that the database gave it
            frame[name] = frame[name].astype(kind)  # type: ignore[call-overload]
    if shape.index:
        frame = frame.set_index(list(shape.index), drop=not shape.is_index_a_column)
    return frame.rename_axis(None) if shape.index == (_INDEX,) else frame
