from sqlglot import exp

from drift_watch.lineage.sql.syntax.parsing import parse_sql


def test_lines_are_counted_right_after_a_parameter():
    [tree] = parse_sql("select a from t\nwhere day = $day\n  and b = 1\ngroup by all", "duckdb")
    lines = {column.name: column.this.meta["line"] for column in tree.find_all(exp.Column)}
    assert lines == {"a": 1, "day": 2, "b": 3}
