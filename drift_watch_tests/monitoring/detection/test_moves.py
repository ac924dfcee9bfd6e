import pytest

from drift_watch.monitoring.detection.detect import evaluate
from drift_watch.monitoring.detection.explaining.moves import established_moves
from drift_watch.monitoring.detection.finding import Tuning
from drift_watch.warehouse.privacy.policy import Privacy
from drift_watch_tests.monitoring.detection.histories import runs

USUAL = "case when u < 0.3 then 'EUR' when u < 0.5 then 'GBP' else 'USD' end"


def moves(today, **options):
    *earlier, run = runs(
        f"case when d < 28 then {USUAL} else coalesce({today}, {USUAL}) end as c", **options
    )
    findings = evaluate(run, earlier, Tuning()).findings
    assert findings
    return established_moves(run, earlier, findings)


@pytest.mark.parametrize(
    ("today", "expected"),
    [
        ("case when u < 0.3 then 'eur' end", [("EUR", "eur")]),
        ("case when u < 0.1 then 'eur' end", [("EUR", "eur")]),
        ("case when u < 0.3 then 'XEU' end", [("EUR", "XEU")]),
        (f"lower({USUAL})", [("EUR", "eur"), ("GBP", "gbp"), ("USD", "usd")]),
    ],
)
def test_rows_that_only_moved(today, expected):
    assert list(moves(today)) == expected


@pytest.mark.parametrize(
    "today",
    [
        pytest.param("case when u < 0.45 then 'EUR' end", id="a shift in shares alone"),
        pytest.param("case when u < 0.3 then 'eur' when u > 0.8 then 'GBP' end", id="and a shift"),
        pytest.param("case when u < 0.3 or u > 0.8 then 'eur' end", id="from two values"),
        pytest.param("case when w < 0.3 then 'XXX' end", id="from all values"),
    ],
)
def test_anything_more_establishes_nothing(today):
    assert moves(today) == ()


def test_values_that_are_not_kept_establish_nothing():
    assert moves("case when u < 0.3 then 'eur' end", privacy=Privacy({"c": True}, key=b"k")) == ()
