from drift_watch.incidents.retention.scrubber import Scrubber
from drift_watch.warehouse.privacy.policy import Privacy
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
