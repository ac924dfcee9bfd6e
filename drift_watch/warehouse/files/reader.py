"""From a path or a glob to a relation, by the kind of file."""

import csv
import glob
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

import duckdb

from drift_watch.core.errors import DriftWatchError, describe, unknown
from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter, DuckDBRelation
from drift_watch.warehouse.columns import Column, literal
from drift_watch.warehouse.files import json_lines, workbook
from drift_watch.warehouse.files.delimited import read_delimited
from drift_watch.warehouse.files.inference import TextColumn, typed
from drift_watch.warehouse.files.options import (
    MAX_COLUMNS,
    MAX_LINE_CHARACTERS,
    MAX_NESTING,
    ReadOptions,
)
from drift_watch.warehouse.files.text import COMPRESSED_SUFFIXES, unpacked

_JSON_START = re.compile(rb'\{\s*"|\[\s*\{')
_LINE_BYTES = 4 * MAX_LINE_CHARACTERS
_PLAIN_CSV = (
    """header = false, auto_detect = false, delim = ',', quote = '"', escape = '"',"""
    f" new_line = '\\r\\n', max_line_size = {_LINE_BYTES}, buffer_size = {_LINE_BYTES}"
)


def kind_of(name: str) -> str:
    """What a path or glob holds: delimited, workbook, json, parquet or duckdb."""
    return _kind(_paths(name)[0])


@contextmanager
def open_table(name: str, options: ReadOptions) -> Iterator[DuckDBRelation]:
    """Read the files that a path or glob names as one typed table."""
    paths = _paths(name)
    kinds = {_kind(path) for path in paths}
    if len(kinds) > 1 or (kinds == {"duckdb"} and len(paths) > 1):
        raise DriftWatchError(
            f"{name}: these files cannot be read as one table. Narrow the pattern."
        )
    [kind] = kinds
    if options.table and kind not in ("duckdb", "workbook", "json"):
        raise DriftWatchError(
            f"{name}: --table is for DuckDB files, workbooks and JSON, and this is none of them."
        )
    try:
        with (
            tempfile.TemporaryDirectory() as scratch,
            DuckDBAdapter(paths[0] if kind == "duckdb" else None) as adapter,
        ):
            clean = Path(scratch, "clean")
            match kind:
                case "duckdb":
                    relation = _database_table(adapter, name, options)
                case "parquet":
                    files = ", ".join(literal(glob.escape(str(path.resolve()))) for path in paths)
                    relation = DuckDBRelation(
                        adapter, f"read_parquet([{files}], union_by_name = true)"
                    )
                case "json":
                    relation = _json_table(adapter, name, paths, clean, options)
                case _:
                    relation = _text_table(adapter, name, paths, clean, options)
            _check_limits(name, relation.columns)
            yield relation
    except duckdb.Error as error:
        raise DriftWatchError(f"{name}: cannot be read. {describe(error)}") from None


def _paths(name: str) -> list[Path]:
    path = Path(name).expanduser()
    if path.is_file():
        return [path]
    if path.is_dir():
        raise DriftWatchError(
            f"{name} is a folder. Give a pattern in quotes, such as '{path / '*.parquet'}'."
        )
    found = [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]
    if files := [match for match in found if match.is_file() and not match.name.startswith("~$")]:
        return files
    raise DriftWatchError(
        unknown("file", name, (str(p) for p in path.parent.glob("*") if p.is_file()))
    )


def _kind(path: Path) -> str:
    """By its contents where they tell, since exports are often misnamed."""
    suffixes = [
        suffix.lower() for suffix in path.suffixes if suffix.lower() not in COMPRESSED_SUFFIXES
    ]
    suffix = suffixes[-1] if suffixes else ""
    try:
        with path.open("rb") as file:
            start = file.read(16)
    except OSError as error:
        raise DriftWatchError(f"{path}: cannot be read: {error.strerror}.") from None
    if start.startswith(b"PAR1") or path.suffix.lower() == ".parquet":
        return "parquet"
    if start[8:12] == b"DUCK":
        return "duckdb"
    if start.startswith(b"\xd0\xcf\x11\xe0") or (
        start.startswith(b"PK\x03\x04") and suffix in workbook.SUFFIXES
    ):
        return "workbook"
    with unpacked(path) as stream:
        text = stream.read(64).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \r\n\t")
    if text.lower().startswith((b"<html", b"<!doctype", b"<?xml", b"<table", b"%pdf", b"par1")):
        raise DriftWatchError(
            f"{path}: this is not a kind of file that drift-watch reads. Save it as CSV."
        )
    return "json" if suffix in json_lines.SUFFIXES or _JSON_START.match(text) else "delimited"


def _database_table(adapter: DuckDBAdapter, name: str, options: ReadOptions) -> DuckDBRelation:
    tables = adapter.table_names()
    if options.table is None and len(tables) != 1:
        raise DriftWatchError(
            f"{name}: name a table with --table. It has: {', '.join(tables[:30]) or 'none'}."
        )
    wanted = options.table or tables[0]
    if relation := adapter.find((wanted,)) or adapter.find(tuple(wanted.split("."))):
        return DuckDBRelation(adapter, relation.sql)
    raise DriftWatchError(f"{name}: {unknown('table', wanted, tables)}")


def _text_table(
    adapter: DuckDBAdapter,
    name: str,
    paths: Sequence[Path],
    clean: Path,
    options: ReadOptions,
) -> DuckDBRelation:
    """Each file is copied in one plain dialect, so that DuckDB has nothing to guess."""
    positions: dict[str, int] = {}
    delimiter, selects, named = None, [], set[str]()
    for number, path in enumerate(paths):
        if _kind(path) == "workbook":
            grid = workbook.read_workbook(path, options)
        else:
            grid, delimiter = read_delimited(path, options)
        named.update(grid.names)
        copy = clean.with_suffix(f".{number}")
        with copy.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\r\n").writerows(grid.rows)
        keys = [
            f"c{positions.setdefault(h or f'column {n}', len(positions))}"
            for n, h in enumerate(grid.names, start=1)
        ]

        selects.append(
            f"from read_csv({literal(str(copy))}, {_PLAIN_CSV}, columns = {_as_text(keys)})"
        )
    adapter.connection.execute(f"create temp table cells as {' union all by name '.join(selects)}")
    columns = {
        heading: TextColumn(adapter.connection, "cells", f"c{n}", heading, name, options)
        for heading, n in positions.items()
    }
    # Spreadsheets leave empty columns at the edges.
    columns = {h: c for h, c in columns.items() if h in named or c.has_cells}
    return _typed_table(
        adapter,
        dict(zip(columns, typed(list(columns.values()), delimiter, options), strict=True)),
    )


def _json_table(
    adapter: DuckDBAdapter,
    name: str,
    paths: Sequence[Path],
    clean: Path,
    options: ReadOptions,
) -> DuckDBRelation:
    with clean.open("w", encoding="utf-8", errors="replace") as file:
        found = json_lines.JsonColumns(file, options)
        for path in paths:
            found.copy(path)
    if not found.keys:
        raise DriftWatchError(f"{name}: it is empty.")
    is_nested = all(found.type_of(h) == "JSON" and h not in options.declared for h in found.keys)
    if found.rows == 1 and is_nested:
        raise DriftWatchError(
            f"{name}: it is one nested object. Save it with an object for each row."
        )
    keys = _as_text(list(found.keys.values()))
    source = f"read_json({literal(str(clean))}, format = 'newline_delimited', columns = {keys})"
    adapter.connection.execute(f"create temp table cells as from {source}")
    readings = {}
    for heading, key in found.keys.items():
        readings[heading] = f"{key}::{found.type_of(heading)}"
        if found.type_of(heading) == "VARCHAR":  # JSON has numbers of its own, but no times
            column = TextColumn(adapter.connection, "cells", key, heading, name, options)
            if is_time := options.type_of(heading) in ("date", "timestamp"):
                column.set_bad_values_aside()
            if (spelling := None if column.is_text else column.time()) or is_time:
                readings[heading] = column.read_as(spelling)
            elif found.has_numbers(heading) and not options.type_of(heading):
                options.notify(
                    f"{column.place}: it mixes numbers and strings, so it is read as text."
                )
    return _typed_table(adapter, readings)


def _typed_table(adapter: DuckDBAdapter, readings: dict[str, str]) -> DuckDBRelation:
    """Under names of our own, as DuckDB cannot tell `Name` from `name`."""
    selected = ", ".join(f"{sql} as c{n}" for n, sql in enumerate(readings.values()))
    adapter.connection.execute(
        f"create temp table typed as select {selected} from cells; drop table cells"
    )
    stored = DuckDBRelation(adapter, "typed").columns
    columns = [
        Column(name, c.type, expression=c.name) for name, c in zip(readings, stored, strict=True)
    ]
    return DuckDBRelation(adapter, "typed", columns)


def _as_text(keys: Sequence[str]) -> str:
    return "{" + ", ".join(f"'{key}': 'VARCHAR'" for key in keys) + "}"


def _check_limits(name: str, columns: Sequence[Column]) -> None:
    if len(columns) > MAX_COLUMNS:
        raise DriftWatchError(
            f"{name}: {len(columns):,} columns are more than the limit of {MAX_COLUMNS:,}."
        )
    for column in columns:
        depths = accumulate((c == "(") - (c == ")") for c in column.type)
        if max(depths) > MAX_NESTING or "[]" * (MAX_NESTING + 1) in column.type:
            raise DriftWatchError(
                f"{name}: {column.name!r} is nested more than {MAX_NESTING} levels deep."
            )
