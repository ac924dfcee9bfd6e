"""Find a spreadsheet's error cells, which python-calamine reads as empty cells."""

import io
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

from drift_watch.warehouse.columns import Column, literal
from drift_watch.warehouse.files.spellings import ERROR_CELL

_EXCEL_CELL = re.compile(
    rb"<(?P<ns>(?:\w+:)?)c(?P<attributes>(?:\s[^<>]*)?)(?<!/)>(?P<body>.*?)</(?P=ns)c>", re.DOTALL
)
_EXCEL_TYPE = re.compile(rb"""\st\s*=\s*["'](\w+)["']""")
_EXCEL_FORMULA = re.compile(rb"<(?:\w+:)?f[\s/>]")
_EXCEL_VALUE = re.compile(rb"<(?:\w+:)?v(?:\s[^<>]*)?>([^<]*)")
_OPEN_DOCUMENT_ERROR = re.compile(
    rb"""<table:table-cell(?P<attributes>\s(?:[^<>"]|"[^"]*")*?value-type="error"(?:[^<>"]|"[^"]*")*?)"""
    rb"(?:/>|>(?P<body>.*?)</table:table-cell>)",
    re.DOTALL,
)
_REPEATED = re.compile(rb'\stable:number-columns-repeated="\d+"')


def error_cells_in(columns: Iterable[Column]) -> dict[str, str]:
    """For each column that can hold an error cell, SQL for the rows where it does."""
    return {
        c.name: f"coalesce(regexp_full_match(trim({c.sql}), {literal(ERROR_CELL)}), false)"
        for c in columns
        if c.kind == "text"
    }


def with_errors_as_text(path: Path) -> io.BytesIO | None:
    """A copy in which each error is text, such as `#REF!`. None for the binary formats."""
    if not zipfile.is_zipfile(path):
        return None
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(copy, "w") as target:
        names = source.namelist()
        if not any(name.lower().endswith(("workbook.xml", "content.xml")) for name in names):
            return None
        for name in names:
            data = source.read(name)
            if name == "content.xml" and b'value-type="error"' in data:
                data = _OPEN_DOCUMENT_ERROR.sub(_open_document_cell, data)
            elif b"sheetData" in data and _may_hold_errors(data):
                data = _EXCEL_CELL.sub(_excel_cell, data)
            target.writestr(name, data)
    copy.seek(0)
    return copy


def _may_hold_errors(sheet: bytes) -> bool:
    return b'"e"' in sheet or b"'e'" in sheet or bool(_EXCEL_FORMULA.search(sheet))


def _excel_cell(cell: re.Match[bytes]) -> bytes:
    kind, value = _EXCEL_TYPE.search(cell["attributes"]), _EXCEL_VALUE.search(cell["body"])
    shown = value[1] if value else b""
    if kind and kind[1] == b"e":
        shown = _known(shown)
    elif (
        not shown
        and not (kind and kind[1] in (b"str", b"inlineStr"))
        and _EXCEL_FORMULA.search(cell["body"])
    ):
        shown = b"#UNCALCULATED!"  # a program wrote the formula, and no spreadsheet has run it
    else:
        return cell[0]
    ns, attributes = cell["ns"], _EXCEL_TYPE.sub(b"", cell["attributes"])
    return b'<%bc%b t="str"><%bv>%b</%bv></%bc>' % (ns, attributes, ns, shown, ns, ns)


def _open_document_cell(cell: re.Match[bytes]) -> bytes:
    shown = _known(re.sub(rb"<[^>]*>", b"", cell["body"] or b"").strip())
    repeated = b"".join(_REPEATED.findall(cell["attributes"]))
    start = b'<table:table-cell%b office:value-type="string">' % repeated
    return b"%b<text:p>%b</text:p></table:table-cell>" % (start, shown)


def _known(error: bytes) -> bytes:
    return error if re.fullmatch(ERROR_CELL, error.decode(errors="replace")) else b"#ERROR!"
