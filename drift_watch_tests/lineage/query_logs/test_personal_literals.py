"""Personal values in a query log, or among a column's spellings, are not shown."""

import csv
import json

from drift_watch.contracts.rollouts.data_quirks import find_quirks
from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter
from drift_watch.warehouse.privacy.policy import Privacy
from drift_watch_tests.small_shop import outcome_of


def test_consumers_shows_no_literal_of_a_personal_column(tmp_path):
    schema, log = tmp_path / "schema.sql", tmp_path / "log.csv"
    schema.write_text("create table t (surname text, who text, source text, status text);")
    tests = (
        "surname = 'Oyelaran' and who in ('Jane Doe', 'John Smith') and status = 'paid'",
        "source in ('web', 'app', 'shop')",
        "source = 'bob@example.com'",
    )
    with log.open("w", newline="") as file:
        rows = (("2026-03-01 06:00:00", "bi", f"select 1 from t where {test}") for test in tests)
        csv.writer(file).writerows([("start_time", "user_name", "query_text"), *rows])

    found = outcome_of("consumers", "t", "--query-log", log, "--schema", schema)[1]

    [reader] = found["consumers"]
    kept = {"source": ["app", "shop", "web"], "status": ["paid"]}
    assert reader["filters"] == {"surname": [], "who": [], **kept}
    assert "bob" not in json.dumps(found)


def test_a_stray_personal_value_is_not_listed_among_spellings():
    values = ["bob@example.com", "Bob@example.com", "web", "Web", *(f"shop{n}" for n in range(9))]
    with DuckDBAdapter() as engine:
        engine.write(f"create table t as select unnest({values}) as source, i from range(9) r(i)")
        table = engine.find(("t",))
        found = list(find_quirks(table, table.profile_all(Privacy())))

    assert found == ["source spells one value as 'Web' and 'web'."]
