"""A sheet of an Excel or OpenDocument workbook."""

import zipfile
from datetime import date, datetime, time
from pathlib import Path

from drift_watch.errors import DriftWatchError, describe, unknown
from drift_watch.files.grid import Grid, table_in
from drift_watch.files.options import MAX_WHOLE_FILE_BYTES, TOO_LARGE, ReadOptions

SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


def read_workbook(path: Path, options: ReadOptions) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        _refuse_if_too_large(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            visible = [
                s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible
            ]
            if options.table and options.table not in workbook.sheet_names:
                raise DriftWatchError(
                    f"{path}: {unknown('sheet', options.table, workbook.sheet_names)}"
                )
            sheets = [
                workbook.get_sheet_by_name(n)
                for n in ([options.table] if options.table else visible)
            ]
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise DriftWatchError(f"{path}: this workbook cannot be read. {describe(error)}") from None
    filled = [sheet for sheet in sheets if sheet.height]
    tables = [sheet for sheet in filled if sheet.height > 1 and sheet.width > 1]
    if len(filled) > 1 and len(tables) == 1:
        options.notify(f"{path}: only the sheet {tables[0].name!r} holds a table, so that is read.")
        filled = tables
    if len(filled) > 1:
        names = ", ".join(repr(sheet.name) for sheet in filled)
        raise DriftWatchError(f"{path}: it has the sheets {names}. Name one with --table.")
    rows = filled[0].to_python(skip_empty_area=False) if filled else []
    lines = ((number, [_as_text(cell) for cell in row]) for number, row in enumerate(rows, start=1))
    return table_in(str(path), lines, options, unit="row")


def _refuse_if_too_large(path: Path) -> None:
    size = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > MAX_WHOLE_FILE_BYTES:
        raise DriftWatchError(f"{path}: unpacked, it is {TOO_LARGE}. Save it as CSV.")


def _as_text(cell: object) -> str:
    """In spellings that cannot be taken for anything else."""
    if isinstance(cell, float):
        # Excel keeps 15 digits. With an exponent, 1.234 cannot be read as a thousand and more.
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e15 else f"{cell:.14e}"
    if isinstance(cell, date | datetime | time):
        return cell.isoformat()
    return str(cell)
