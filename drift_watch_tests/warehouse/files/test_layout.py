import json
from datetime import date

import pytest

from drift_watch.core.errors import DriftWatchError
from drift_watch_tests.small_shop import outcome_of

PRICES = "".join(f"2026-03-{day:02},{70 + day / 4}\n" for day in range(1, 7))


@pytest.mark.parametrize(
    "content",
    [
        "15.26,0.871,1\n14.88,0.881,1\n14.29,0.905,2\n",
        "18.09.2025;Bakery;-3,87\n19.09.2025;Fuel;-43,55\n",
        "1,2,3\n4,5,6\n",
        "1,Ann,Paris\n2,Bob,Rome\n",
        "Ann,1987\nBob,1990\n",
        "Ann,NA,7\nBob,3,8\nCy,4,9\n",
        "ann@example.org,Ann\nbob@example.org,Bob\n",
        "Ann,true\nBob,false\n",
        "Ann,EUR\nBob,USD\nCy,EUR\n",
        "A001,Ann\nA002,Bob\n",
        "5\n7\n",
        "Ann,5\n",
        "1,Ann,unknown,2.5\n2,Bob,3,4.5\n3,Cy,4,1.5\n",
    ],
)
def test_a_first_row_of_data_is_not_taken_for_a_header(read, content):
    with pytest.raises(DriftWatchError, match=r"line 1: this looks like data\. Add a header"):
        read(content)


def test_a_header_that_nothing_sets_apart_is_said_to_be_a_guess(read):
    notices = []
    read("Ann,Paris\nBob,Rome\n", notices=notices)
    assert "line 1 is taken to be the header" in notices[0]


@pytest.mark.parametrize(
    "header",
    [
        "country,2024,2025,2026",
        "country,10,20,30",
        "country,25%,50%,75%",
        "country,0-14,15-64,65+",
        "country,2026-01-01,2026-01-02,x",
    ],
)
def test_years_dates_and_counted_columns_are_headings(read, header):
    assert list(read(f"{header}\nChad,5,17,9\nPeru,6,18,4\n")[0]) == header.split(",")


@pytest.mark.parametrize(
    "top",
    [
        "Back to index,Table 1: Spot price\nSeries key,SPOT1\nDate,Price\n",
        "Report,Oil\nDate,Price\n",
        "Title,Price of oil\nDate,Price\n",
        "Exported,2026-03-08\n\nDate,Price\n",
        "Date,Price\nday,USD\n",
        "Date,Price\nTrading day,Price at close\n",
    ],
)
def test_the_header_is_found_among_titles_and_units_of_its_width(read, top):
    notices = []
    rows = read(top + PRICES, notices=notices)
    assert (len(rows), rows[0]) == (6, {"Date": date(2026, 3, 1), "Price": 70.25})
    assert "left out" in notices[0]


def test_a_long_heading_under_a_series_key_is_the_header(read):
    rows = read(f"Contents,Table 1: Oil\nKey,SPOT\nDate,Price a barrel\n{PRICES}1,Not yet final\n")
    assert (len(rows), list(rows[0])) == (6, ["Date", "Price a barrel"])


def test_a_title_is_no_header(read):
    with pytest.raises(DriftWatchError, match="line 3: this looks like data"):
        read(f"Prices\n\n{PRICES}")


def test_odd_first_and_last_rows_are_still_data(read):
    rows = read("name,n\nAnn,pending\n" + "Bob,1\n" * 9 + "Cy,unknown\nDee\n")
    assert (len(rows), rows[0]["name"], rows[-1]) == (12, "Ann", {"name": "Dee", "n": None})


@pytest.mark.parametrize("header", [",name,amount", "dc:id,name,amount"])
def test_a_first_row_with_a_word_for_a_number_does_not_replace_the_header(read, header):
    rows = read(f"{header}\nx,Ann,pending\n" + "y,Bob,1\n" * 9)
    assert (len(rows), rows[0]["name"]) == (10, "Ann")


def test_words_for_several_numbers_make_neither_a_header_nor_a_footnote(read):
    rows = read("name,n,m\nAnn,pending,tbd\n" + "Bob,1,2\n" * 20 + "Cy Lee,not known,not known\n")
    assert (list(rows[0]), rows[-1]["name"]) == (["name", "n", "m"], "Cy Lee")


def test_rows_may_leave_off_their_empty_last_fields(read):
    notices = []
    rows = read(
        "Date;North;East\n14/01/2026;3,5;7\n15/01/2026;4,5\n16/01/2026;5,5", notices=notices
    )
    assert [(row["North"], row["East"]) for row in rows] == [(3.5, 7), (4.5, None), (5.5, None)]
    assert "line 3: this row lacks its last fields" in notices[0]


def test_footnotes_empty_rows_and_unknown_units_are_told(read):
    notices = []
    assert len(read("n,weight\n1,5 kg\n,\n2,6 kg\n\nSource: scales\n", notices=notices)) == 2
    assert [notice.partition(".csv, ")[2] for notice in notices] == [
        "line 6: the text from here on looks like footnotes, and is left out.",
        "line 3: this row is empty, so it is left out.",
        (
            "column 'weight': it is read as text because of the unit or currency next to each"
            " number, so its averages are not checked."
        ),
    ]


def test_an_empty_column_with_a_heading_is_kept(read):
    assert read("n,column b\n1,\n") == [{"n": 1, "column b": None}]


def test_one_of_several_lists_in_a_json_object_is_named(read):
    content = json.dumps({"a": [{"x": 1}], "b": {"c": [{"y": 2}]}})
    assert read(content, "r.json", table="b.c") == [{"y": 2}]
    assert list(read('{"id": 1, "items": [{"x": 1}]}', "r.jsonl")[0]) == ["id", "items"]


def test_months_cut_a_table_and_the_last_is_complete(tmp_path):
    file = tmp_path / "sales.csv"
    file.write_text("month,sales\n" + "".join(f"2025-{m:02},{m}\n" for m in range(1, 13)))
    _, found = outcome_of("scan", file, "--partition-by", "month", "--period", "month")
    assert [(each["rows"], each["complete"]) for each in found["partitions"]] == [(1, True)] * 12


@pytest.mark.parametrize("stray", ["Zsofia Okonkwo", "maria", "030-0074321"])
def test_no_notice_quotes_a_name_or_a_phone_that_has_strayed_among_numbers(read, stray):
    notices = []
    read("id,freight\n" + "1,2.5\n" * 20 + f"2,{stray}\n" + "3,4.5\n" * 20, notices=notices)
    [notice] = notices
    assert "because of a value" in notice


def test_no_notice_or_question_quotes_a_personal_value(read):
    notices = []
    read("phone,n\n5550100,1\n5550101,2\n555 0102 ext. 7,ann@example.org\n", notices=notices)
    assert ["because of a value" in notice for notice in notices[-2:]] == [True, True]
    with pytest.raises(DriftWatchError, match="is a value day first"):
        read("date_of_birth,n\n01/02/1980,1\n")
