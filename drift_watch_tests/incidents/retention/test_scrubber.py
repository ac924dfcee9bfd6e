from drift_watch.incidents.retention.scrubber import Scrubber
from drift_watch.monitoring.detection.finding import Finding
from drift_watch.monitoring.meaning.check import check
from drift_watch.monitoring.meaning.steps import LevelStep
from drift_watch.warehouse.privacy.policy import MASK, Privacy
from drift_watch.warehouse.privacy.reasons import Reason
from drift_watch.warehouse.profiling.profile import ColumnProfile, TableProfile


def test_another_tables_columns_and_values_are_not_taken_for_a_quote():
    names = ("file", "line", "text")
    column = ColumnProfile(kind="text", values=dict.fromkeys(names, 3))
    profile = TableProfile(rows=9, columns=dict.fromkeys(names, column))
    record = {"asset": "logs", "profile": profile.model_dump(mode="json")}
    summary = {"asset": "logs", "column": column.model_dump(mode="json")}

    scrubber = Scrubber("visits", Privacy(), {"email": Reason(by="marking")})

    assert scrubber.scrubbed([record, summary]) == [record, summary]


def test_only_compared_literals_are_masked_in_stored_code():
    scrubber = Scrubber("visits", Privacy(), {"a": Reason(by="marking")})
    lines = ['df.rename(columns={"last": "a"})', 'df.agg(a=("last", "max"))', "df[df.a == 'Tuva']"]

    assert scrubber.scrubbed(lines, key="source") == [*lines[:2], "df[df.a == …]"]


def test_a_findings_values_are_masked_however_it_is_worded():
    finding = Finding(
        column="pay 2",
        metric="mean",
        kind="level",
        size=3,
        observed=4210.4,
        expected=2.00012,
        low=1,
        high=3,
        sentence="pay 2: usually 2, but 4,210 today (2,105 times). Perhaps `9999` for nulls.",
        cause="`9999` for nulls",
        cause_code="default_for_null",
        cause_parameter="9999",
    )
    personal = {"pay 2": Reason(by="values", category="phone")}

    once = Scrubber("staff", Privacy(), personal).scrubbed(finding.model_dump(mode="json"))

    assert once["sentence"] == (
        f"pay 2: usually {MASK}, but {MASK} today (2,105 times). Perhaps `{MASK}` for nulls."
    )
    assert "9999" not in str(once)
    assert Scrubber("staff", Privacy(), personal).scrubbed(once) == once


def test_the_values_that_break_a_columns_documentation_are_masked():
    column = ColumnProfile(kind="number", min=-731, max=5, distinct=2, values={"4.25": 1, "5": 1})
    result = check("In cents. Never negative. One of 5, 6.", column, 2, (), LevelStep())
    breaches = [breach.model_dump() for breach in result.broken]
    assert [breach["kind"] for breach in breaches] == ["allowed_values", "at_least", "unit"]

    scrubber = Scrubber("staff", Privacy(), {"pay": Reason(by="marking")})
    scrubbed = str(scrubber.scrubbed({"column": "pay", "breaches": breaches, "stale": []}))

    assert "731" not in scrubbed
    assert "4.25" not in scrubbed


def test_a_breach_loses_its_value_and_keeps_its_counts_however_it_is_worded():
    figures = [
        ("at_most", "1,234.5 is the most", f"{MASK} is the most"),
        ("at_least", "its least value is -7e+15", f"its least value is {MASK}"),
        ("unit", "4.25 is a fraction", f"{MASK} is a fraction"),
        ("unit", "100 times the usual", "100 times the usual"),
        ("above", "3 of 200 rows are outside it", "3 of 200 rows are outside it"),
    ]
    stale = [{"kind": kind, "claim": "", "figure": before} for kind, before, _ in figures]
    scrubber = Scrubber("staff", Privacy(), {"pay": Reason(by="marking")})

    scrubbed = scrubber.scrubbed({"column": "pay", "breaches": [], "stale": stale})

    assert [each["figure"] for each in scrubbed["stale"]] == [after for *_, after in figures]
