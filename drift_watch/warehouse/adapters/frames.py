"""Frames of pandas, Polars and Arrow, in the types that DuckDB can read."""

import re
from itertools import filterfalse
from typing import TYPE_CHECKING, Any

from drift_watch.warehouse.adapters.base import is_instance

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

FRAME_LIBRARIES = ("pandas", "polars", "pyarrow")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def readable(value: Any) -> "pd.DataFrame | pa.Table | None":
    """The value for DuckDB, or None if it is no frame. Only columns of rare types are copied."""
    import pandas as pd
    import pyarrow as pa

    if isinstance(value, pd.DataFrame | pd.Series):
        return _of_pandas(pd.DataFrame(value))
    if is_instance(value, "polars.LazyFrame"):
        value = value.collect()
    if is_instance(value, "polars.DataFrame"):
        return _of_arrow(_of_polars(value))
    is_arrow = isinstance(value, pa.Table | pa.RecordBatch | pa.RecordBatchReader)
    return _of_arrow(pa.table(value)) if is_arrow else None


def _of_pandas(frame: "pd.DataFrame") -> "pd.DataFrame":
    """Named levels of the index stay in the index, and are converted like columns."""
    import pandas as pd

    levels = {n: name for n, name in enumerate(frame.index.names) if name is not None}
    plain = pd.DataFrame(
        {n: _of_series(frame.iloc[:, n]) for n in range(frame.shape[1])}, copy=False
    )
    plain.columns = pd.Index(map(_name, frame.columns))
    if levels:
        arrays = [_of_series(frame.index.get_level_values(n).to_series()) for n in levels]
        plain.index = pd.MultiIndex.from_arrays(arrays, names=list(map(_name, levels.values())))
    return plain


def _name(label: object) -> str:
    """The label of a column is a tuple after an aggregation or a pivot."""
    return "_".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _of_series(column: Any) -> Any:
    import numpy as np
    import pandas as pd

    kind, column = column.dtype, column.reset_index(drop=True)
    if isinstance(kind, pd.SparseDtype):
        return _of_series(column.sparse.to_dense())
    if isinstance(kind, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(kind, pd.CategoricalDtype):
        if kind.categories.inferred_type != "string":
            return _of_series(column.astype(object).infer_objects())
        return column if _is_unicode(kind.categories) else _as_text(column)
    if isinstance(kind, pd.ArrowDtype):
        import pyarrow as pa

        return pd.Series(pd.arrays.ArrowExtensionArray(_of_array(pa.array(column))))
    if isinstance(kind, np.dtype) and kind.kind == "f":
        return column if kind.itemsize in (4, 8) else column.astype("float64")
    if isinstance(kind, pd.StringDtype):
        is_readable = kind.storage != "python" or _is_unicode(column)
    else:
        is_readable = kind.kind in "biufmM" or (kind == np.dtype(object) and _has_one_type(column))
    return column if is_readable else _as_text(column)


def _as_text(column: Any) -> Any:
    return column.astype(object).map(
        lambda value: str(value).encode(errors="backslashreplace").decode(), na_action="ignore"
    )


def _is_unicode(texts: Any) -> bool:
    """Python's text may hold half of a surrogate pair, as after an emoji was cut in two."""
    return not any(map(_SURROGATE.search, filterfalse(str.isascii, texts.dropna().tolist())))


def _has_one_type(column: "pd.Series[Any]") -> bool:
    """DuckDB types objects by a sample, and fails at a later one of another type."""
    import pandas as pd
    import pyarrow as pa

    if (kind := pd.api.types.infer_dtype(column)) == "datetime":
        return len({value.tzinfo is None for value in column.dropna()}) < 2
    if kind == "string":
        return _is_unicode(column)
    if kind != "mixed":
        return kind not in ("period", "interval", "complex", "mixed-integer", "unknown-array")
    try:
        pa.array(column, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError, UnicodeError):
        return False
    return not any(isinstance(value, str) for value in column)


def _of_polars(frame: Any) -> "pa.Table":
    """Arrow has no type for Python objects, or for integers of 128 bits."""
    import polars as pl

    columns = [
        pl.Series(c.name, [v if v is None else str(v) for v in c.to_list()], pl.String)
        if not c.dtype.is_integer()
        else c.cast(pl.Float64)
        for c in frame
        if c.dtype == pl.Object or "Int128" in str(c.dtype)
    ]
    return frame.with_columns(columns).to_arrow()


def _of_arrow(table: "pa.Table") -> "pa.Table":
    import pyarrow as pa

    return pa.table([_of_array(column) for column in table.columns], names=table.column_names)


def _of_array(array: Any) -> Any:
    import pyarrow as pa

    kind = array.type
    if isinstance(kind, pa.ExtensionType):
        return _of_array(array.cast(kind.storage_type))
    if pa.types.is_float16(kind) or pa.types.is_decimal256(kind):
        return array.cast(pa.float64())
    if pa.types.is_nested(kind) and re.search("halffloat|decimal256", str(kind)):
        return pa.array([v if v is None else str(v) for v in array.to_pylist()], pa.string())
    return array.cast(pa.large_string()) if pa.types.is_string_view(kind) else array
