import bz2
import gzip
import io
import json
import lzma
import zipfile
from datetime import date, datetime

import duckdb
import openpyxl
import pyarrow
import pytest

from drift_watch.core.errors import DriftWatchError

CLEAN = "id,day,city,amount\n0001,2026-03-14,Zürich,1234.5\n0002,2026-03-02,NA,-7.25\n"
BODY = CLEAN.partition("\n")[2]
ROWS = [
    {"id": "0001", "day": date(2026, 3, 14), "city": "Zürich", "amount": 1234.5},
    {"id": "0002", "day": date(2026, 3, 2), "city": "NA", "amount": -7.25},
]


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("orders.csv", content)
    return buffer.getvalue()


SAME = {
    "clean": CLEAN,
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a bom": CLEAN.encode("utf-16-le"),
    "windows-1252": CLEAN.encode("cp1252"),
    "semicolons and decimal commas": (
        "id;day;city;amount\n0001;14.03.2026;Zürich;1.234,50\n0002;02.03.2026;NA;-7,25\n"
    ),
    "sep line": "sep=|\n" + CLEAN.replace(",", "|"),
    "title rows": "Orders,,,\nExported today\n\n" + CLEAN,
    "titles as wide as the table": "Report,Orders,Region,All\nAs of:,today,By:,Ann\n" + CLEAN,
    "footnotes": CLEAN
    + "\nSource: the shop\n1) Amounts are net, before tax, in euros, per day, too\n",
    "totals and then footnotes": CLEAN + 'Total,,,1227.25\n"Provisional, may change",,,\n',
    "dollars with a country": CLEAN.replace("1234.5", '"US$1,234.50"').replace("-7", "-US$7"),
    "a currency's code": CLEAN.replace("1234.5", "1234.5 EUR").replace("7.25", "7.25 EUR"),
    "json in an object": json.dumps({"n": 2, "data": {"rows": ROWS}, "errors": []}, default=str),
    "indented json in an object": json.dumps({"items": ROWS}, default=str, indent=2),
    "indented json objects": "\n".join(json.dumps(row, default=str, indent=2) for row in ROWS),
    "empty rows": CLEAN.replace("\n0002", "\n\n,,,\n  \n0002") + "\n\n",
    "empty edge columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "spaces after commas": CLEAN.replace(",", ", "),
    "a row of totals": CLEAN + "Total,,,1227.25\n",
    "two files joined": CLEAN.replace("0002", "id,day,city,amount\n0002"),
    "american": 'id,day,city,amount\n0001,3/14/26,Zürich,"$1,234.50"\n0002,3/2/26,NA,($7.25)\n',
    "month names": (
        'id,day,city,amount\n0001,14-Mar-2026,Zürich,1234.5\n0002,"March 2nd, 2026",NA,-7.25\n'
    ),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pyarrow.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped(CLEAN),
    "json lines": "\n\n".join(json.dumps(row, default=str) for row in ROWS),
    "json array": json.dumps(ROWS, default=str, indent=2).replace("[\n  {", "[{"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, content):
    assert read(content) == ROWS


def test_workbooks_parquet_globs_and_databases(read, tmp_path):
    book = openpyxl.Workbook()
    for row in (["Orders"], [], list(ROWS[0]), *(list(row.values()) for row in ROWS)):
        book.active.append(row)
    book.create_sheet("Read me").append(["Exported today"])
    book.save(tmp_path / "orders.xlsx")
    with duckdb.connect(tmp_path / "shop.duckdb") as db:
        db.register("rows", pyarrow.Table.from_pylist(ROWS))
        db.execute(
            f"create table orders as from rows; copy orders to '{tmp_path}/a[1].parquet';"
            " create table t (x int)"
        )
    header, *lines = CLEAN.splitlines()
    for number, line in enumerate(lines):
        (tmp_path / f"part{number}.csv").write_text(f"{header}\n{line}\n", encoding="utf-8")

    assert (
        read(None, "orders.xlsx") == read(None, "a[1].parquet") == read(None, "part*.csv") == ROWS
    )
    assert read(None, "shop.duckdb", table="orders") == ROWS
    with pytest.raises(DriftWatchError, match="name a table with --table"):
        read(None, "shop.duckdb")


def test_odd_column_names_are_kept_exactly(read):
    assert read('Phone No.,unit price,select,"a""b",Select\n1,2,3,4,5\n') == [
        {"Phone No.": 1, "unit price": 2, "select": 3, 'a"b': 4, "Select": 5}
    ]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["007", "12"], ["007", "12"]),
        (["+4915112345678", "+4915112345679"], ["+4915112345678", "+4915112345679"]),
        (["1E5", "2E7"], ["1E5", "2E7"]),
        (["192.168.100.101", "172.217.160.142"], ["192.168.100.101", "172.217.160.142"]),
        (["$5.00", "€5.00"], ["$5.00", "€5.00"]),
        (["US$5.00", "R$5.00"], ["US$5.00", "R$5.00"]),
        (["R$ 3.00", "R$ 20.25"], [3, 20.25]),
        (["USD100", "USD200"], ["USD100", "USD200"]),
        (["2025-01", "2025M02"], [date(2025, 1, 1), date(2025, 2, 1)]),
        (["Jan 2025", "2025 FEB", "03/2025"], [date(2025, month, 1) for month in (1, 2, 3)]),
        (["2010-11", "2011-12"], ["2010-11", "2011-12"]),
        (["NA", "NO"], ["NA", "NO"]),
        (["5", "NA"], [5, None]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["12%", "7.5%"], [0.12, 0.075]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["TRUE", "false"], [True, False]),
        (["EUR ", "EUR"], ["EUR ", "EUR"]),
        (
            ["2026-03-14T23:30+01:00", "2026-03-14 10:00:00 UTC"],
            [datetime.fromisoformat(t) for t in ("2026-03-14 22:30", "2026-03-14 10:00")],
        ),
        (
            ["3/14/2026 1:05 PM", "3/2/2026 12:00 AM"],
            [datetime.fromisoformat(t) for t in ("2026-03-14 13:05", "2026-03-02")],
        ),
    ],
)
def test_each_column_gets_the_type_that_all_its_values_allow(read, cells, expected):
    assert [
        row["x"] for row in read("x,y\n" + "".join(f"{cell},a\n" for cell in cells))
    ] == expected


@pytest.mark.parametrize(
    ("content", "question", "option", "answer"),
    [
        (
            "x,y\n01/02/2026,a\n",
            "day first or month first",
            {"dates": "day-first"},
            date(2026, 2, 1),
        ),
        ("x,y\n01/02/2026,a\n", "--dates month-first", {"dates": "month-first"}, date(2026, 1, 2)),
        ("x;y\n1.234;a\n", "decimals or thousands", {"decimal": "comma"}, 1234),
        ('x,y\n"1,234",a\n', "decimals or thousands", {"decimal": "comma"}, 1.234),
    ],
)
def test_what_is_ambiguous_is_a_question_with_an_option(read, content, question, option, answer):
    with pytest.raises(DriftWatchError, match=question):
        read(content)
    assert read(content, **option)[0]["x"] == answer


def test_whatever_is_left_out_or_read_specially_is_told(read):
    notices = []
    read("Orders\nn,m\n" + "1,1\n" * 9 + "2,NA\nTotal,9\n", notices=notices)
    assert [notice.rpartition(": ")[2] for notice in notices] == [
        "the header is taken to be line 2; what is above it is left out.",
        "this may be a row of totals. It is kept; remove it if so.",
        (
            "it is read as text because of 'Total', so its averages are not checked. If that"
            " means a missing value, pass it to --null."
        ),
        "'NA' is read as null.",
    ]


def test_a_person_can_say_what_is_text_what_is_null_and_what_is_not_to_be_shown(read):
    content = "version,amount\n" + "1.2.10,5\n" * 9 + "1.2.11,pending\n"
    assert read(content, text=("version",), nulls=("Pending",))[-1] == {
        "version": "1.2.11",
        "amount": None,
    }
    with pytest.raises(DriftWatchError, match="is a value day first"):
        read(content, hidden=("version",))


REFUSED = {
    "columns, not rows": ('{"a": {"0": 1}, "b": {"0": 2}}', "one nested object"),
    "last row cut short": (CLEAN + "0003,2026-03-15", "line 4: it has 2 fields, .* cut short"),
    "field missing in the middle": (CLEAN + "0003,Bern,1\n" + BODY * 3, "line 4: it has 3 fields"),
    "long row": (CLEAN + "0003,2026-03-15,Bern,1,2\n", "line 4: it has 5 fields"),
    "open quote": (CLEAN + '0003,2026-03-15,"Bern,1\n', "line 4: its quotes do not pair up"),
    "no header": (BODY, "looks like data"),
    "name twice": ("a,b,a\n1,2,3\n", "two columns are called 'a'"),
    "empty": ("", "it is empty"),
    "binary": (bytes(range(4)) * 50, "not a kind of file"),
    "mixed encodings": (CLEAN.encode() + CLEAN.encode("cp1252"), "mixes UTF-8"),
    "cut short": (gzip.compress(CLEAN.encode())[:-12], "damaged or cut short"),
    "bad parquet": (b"PAR1 and no more", "cannot be read"),
    "bad json": ('{"a": 1}\n{"a": \n', "line 2: this is not valid JSON"),
    "two lists": ('{"a": [{"x": 1}], "b": [{"y": 2}]}', "lists 'a', 'b'. Name one with --table"),
    "rows as arrays": ('{"n": 1, "columns": ["a"], "data": [[1], [2]]}', "'data' holds arrays"),
    "key twice": ('{"a": 1, "a": 2}\n', "the key 'a' is given twice"),
    "too wide": (",".join(f"c{n}" for n in range(1001)), "limit of 1,000"),
    "huge field": ("a,b\n" + "x" * 1_000_001 + ",1\n", "limit of 1,000,000 characters"),
    "too deep": ('{"a": ' + "[" * 40 + "]" * 40 + "}", "nested more than 32"),
    "far too deep": ('{"a": ' + "[" * 100_000, "nested more than 32"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_bad_input_is_refused_with_its_place_and_cause(read, content, message):
    with pytest.raises(DriftWatchError, match=message) as error:
        read(content)
    assert "orders.csv" in str(error.value)
