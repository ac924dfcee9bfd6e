from drift_watch.profiles.personal.reasons import Reason
from drift_watch.profiles.privacy import Privacy
from drift_watch.profiles.profile import ColumnProfile, TableProfile
from drift_watch.purge.scrubber import Scrubber


def test_another_tables_columns_and_values_are_not_taken_for_a_quote():
    names = ("file", "line", "text")
    column = ColumnProfile(kind="text", values=dict.fromkeys(names, 3))
    profile = TableProfile(rows=9, columns=dict.fromkeys(names, column))
    record = {"asset": "logs", "profile": profile.model_dump(mode="json")}
    summary = {"asset": "logs", "column": column.model_dump(mode="json")}

    scrubber = Scrubber("visits", Privacy(), {"email": Reason(by="marking")})

    assert scrubber.scrubbed([record, summary]) == [record, summary]
