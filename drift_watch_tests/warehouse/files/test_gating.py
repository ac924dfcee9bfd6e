"""The gate counts and checks every row of a file, and reads nothing as null unasked."""

import json
import zipfile

import openpyxl
import pytest

from drift_watch.core.errors import DriftWatchError
from drift_watch_tests.contracts.writing import saved
from drift_watch_tests.small_shop import outcome_of, run_command

FIELDS = (
    "{name: customer, logicalType: string, required: true}",
    "{name: day, logicalType: date}",
    "{name: amount, logicalType: number}",
)
HEADER = "customer;day;amount\n"
BODY = "".join(f"c{n};{14 + n}.03.2026;1.23{n},50\n" for n in range(4))


@pytest.fixture
def gate(tmp_path):
    def run(content, *options, name="b.csv"):
        if content:
            (tmp_path / name).write_text(content, encoding="utf-8")
        contract = saved(tmp_path / "c.yaml", *FIELDS)
        _, found = outcome_of("contract", "gate", contract, tmp_path / name, *options)
        return found["rows"], {(v["column"], v["rule"]): v["rows"] for v in found["violations"]}

    return run


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["customer", "day", "amount"])
    for amount in (1.5, "#DIV/0!", "=1+1", None, 2):
        book.active.append(["c", "2026-03-14", amount])
    for _ in range(2):
        book.active.append(["#REF!"] * 3)
    book.save(tmp_path / "b.xlsx")


@pytest.mark.parametrize(
    ("row", "broken"),
    [
        (HEADER, {("day", "type"): 1, ("amount", "type"): 1}),
        (";;\n", {("customer", "required"): 1}),
        (";Total;4.928,00\n", {("customer", "required"): 1, ("day", "type"): 1}),
        ("c;-;NA\n", {("day", "type"): 1, ("amount", "type"): 1}),
        ("c;2026-03;1,5\n", {("day", "type"): 1}),
        ("\n;Source: the shop\n", {("customer", "required"): 1, ("day", "type"): 1}),
    ],
)
def test_a_row_that_a_scan_would_excuse_is_checked_and_spoils_no_other(gate, row, broken):
    assert gate(HEADER + BODY + row) == (5, broken)


def test_a_row_of_units_is_checked_too(gate):
    assert gate(f"{HEADER}c;;(EUR)\n{BODY}") == (5, {("amount", "type"): 1})


def test_titles_are_no_rows_and_a_null_word_can_be_given(gate):
    assert gate(f"Orders;of;March\n{HEADER}{BODY}c;NA;NA\n", "--null", "NA") == (5, {})


@pytest.mark.parametrize("above", [BODY, "c;soon;1,5\n", "#REF!;#REF!;#REF!\n"])
def test_data_above_the_header_is_refused(gate, above):
    with pytest.raises(DriftWatchError, match="line 1: this looks like data, but it is above"):
        gate(above + HEADER + BODY)


def test_a_file_with_null_words_and_totals_passes_its_own_draft(tmp_path):
    (file := tmp_path / "b.csv").write_text(f"{HEADER}{BODY}c;NA;-\nTotal;;9\n")
    (contract := tmp_path / "c.yaml").write_text(run_command("contract", "infer", file))
    assert outcome_of("contract", "gate", contract, file)[1]["violations"] == []


def test_each_error_cell_is_one_violation(gate, workbook):
    errors = {"customer": 2, "day": 2, "amount": 4}
    assert gate(None, name="b.xlsx") == (7, {(c, "error_cell"): n for c, n in errors.items()})
    assert gate(f"{HEADER}{BODY}#N/A;;\n") == (5, {("customer", "error_cell"): 1})
    assert gate(f"{HEADER}{BODY}c;;#N/A\n", "--null", "#N/A") == (5, {})
    assert gate(f"{HEADER}{BODY}#N/A;;\n", "--null", "#N/A") == (5, {("customer", "required"): 1})


def test_a_scan_keeps_rows_of_errors_and_counts_the_cells_that_it_nulls(read, workbook):
    notices = []
    rows = read(None, "b.xlsx", notices)
    assert [row["amount"] for row in rows] == [1.5, None, None, None, 2, None, None]
    assert notices[-1].endswith(
        "error cells, such as #REF!, are read as null. The column has 4 of them."
    )


def test_the_error_cells_of_an_opendocument_sheet(read, tmp_path):
    def text(value):
        return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p>'

    error = (
        '<table:table-cell table:number-columns-repeated="2" office:value-type="string"'
        ' office:string-value="" calcext:value-type="error"><text:p>#DIV/0!</text:p>'
    )
    end = "</table:table-cell>"
    rows = (f"{text('a')}{end}{text('b')}{end}", f"{text('x')}{end}{text('y')}{end}", error + end)
    sheet = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "b.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="s">{sheet}</table:table>')
    assert read(None, "b.ods", is_strict=True)[-1] == {"a": "#DIV/0!", "b": "#DIV/0!"}


def test_a_json_value_of_the_wrong_type_is_one_violation(gate):
    good = {"customer": "c", "day": "2026-03-14", "amount": 1.5}
    rows = [good, good, {"customer": 7, "day": "", "amount": "5"}]
    broken = {(column, "type"): 1 for column in good}
    assert gate(json.dumps({"data": rows}), name="b.json") == (3, broken)


def test_a_workbooks_numbers_in_a_column_of_text_are_as_they_are_shown(read, tmp_path):
    book = openpyxl.Workbook()
    for row in (["version", "n"], [1.25, 1], [2, 2]):
        book.active.append(row)
    book.save(tmp_path / "b.xlsx")
    assert [row["version"] for row in read(None, "b.xlsx", text=("version",))] == ["1.25", "2"]


def test_a_binary_workbook_with_an_empty_cell_is_not_trusted(read, workbook, monkeypatch):
    monkeypatch.setattr(
        "drift_watch.warehouse.files.workbook.with_errors_as_text", lambda _: None
    )  # as .xls
    with pytest.raises(DriftWatchError, match="such as #REF! also reads as empty"):
        read(None, "b.xlsx", is_strict=True)
