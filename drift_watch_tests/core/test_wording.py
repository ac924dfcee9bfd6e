from datetime import UTC, datetime

import pytest

from drift_watch.core.periods import Period
from drift_watch.core.wording import period_name, plural, relative
from drift_watch.lineage.impact.result import Difference, Figures, in_words
from drift_watch.monitoring.metrics.table import expected_rows
from drift_watch.monitoring.revisions.wording import extent, period_noun


def test_counts_agree_with_their_nouns_and_verbs():
    assert [plural(n, "row") for n in (0, 1, 1200)] == ["0 rows", "1 row", "1,200 rows"]
    assert expected_rows(1.2) == "about 1 was expected"
    assert expected_rows(40) == "about 40 were expected"


@pytest.mark.parametrize(
    ("now", "usual", "finding", "impact"),
    [
        (120, 100, "20% above", "120 instead of 100 (20% too high)"),
        (97.6, 100, "2.4% below", "97.6 instead of 100 (2.4% too low)"),
        (1, 100, "99% below", "1 instead of 100 (99% too low)"),
        (2, 1000, "99.8% below", "2 instead of 1,000 (99.8% too low)"),
        (998, 100, "10 times", "998 instead of 100 (10 times too high)"),
        (-5.3, -0.14, "below", "-5.3 instead of -0.14"),
    ],
)
def test_a_finding_and_its_impact_give_the_same_figure(now, usual, finding, impact):
    measures = {"total": Figures(now=now, repaired=usual)}
    difference = Difference(changed=True, rows=Figures(now=1, repaired=1), measures=measures)
    assert relative(now, usual) == finding
    assert in_words(difference, ()) == f"total is {impact}"


def test_a_snapshot_is_named_by_when_it_was_taken():
    snapshot = Period.snapshot(datetime(2026, 3, 14, 8, 30, 5, tzinfo=UTC))
    assert period_name(snapshot.key) == "the snapshot of 2026-03-14 08:30 UTC"
    assert period_name("2026-03-14") == "2026-03-14"


def period(start, end):
    start, end = (datetime.fromisoformat(f"2026-{each}Z") for each in (start, end))
    return Period(key=str(start), start=start, end=end)


def test_revised_periods_are_called_what_they_are():
    firsts = [period(f"0{month}-01T00", f"0{month}-02T00") for month in range(1, 6)]
    assert extent(period_noun(firsts), 5, 5) == "all 5 months"
    assert extent(period_noun([*firsts, period("05-02T00", "05-03T00")]), 2, 6) == "2 of 6 days"
    assert extent(period_noun([period("05-02T00", "05-02T06")]), 2, 2) == "both periods"
