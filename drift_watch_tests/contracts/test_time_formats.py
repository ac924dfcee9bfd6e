import pytest

from drift_watch.contracts.odcs.time_formats import parse_time


@pytest.mark.parametrize(
    ("time_format", "text", "moment"),
    [
        ("M/d/yy", "3/4/26", "2026-03-04 00:00:00"),
        ("yyyyMMdd", "20260304", "2026-03-04 00:00:00"),
        ("yyyy-MM", "2026-03", "2026-03-01 00:00:00"),
        ("yyyy-DDD", "2026-063", "2026-03-04 00:00:00"),
        ("yyyy-DDD", "2026-366", None),
        ("EEE, d MMM yyyy", "Wed, 4 Mar 2026", "2026-03-04 00:00:00"),
        ("EEE, d MMM yyyy", "Thu, 4 Mar 2026", None),
        ("MMMM d, yyyy h:mm a", "March 4, 2026 12:05 AM", "2026-03-04 00:05:00"),
        ("yyyy-MM-ddTHH:mm:ssZ", "2026-03-04T14:22:35+10:00", "2026-03-04 14:22:35+10:00"),
        (
            "YYYY-MM-DDTHH:mm:ss.SSSZ",
            "2026-03-04T14:22:35.120Z",
            "2026-03-04 14:22:35.120000+00:00",
        ),
        ("yyyy-MM-dd['T'HH:mm]", "2026-03-04", "2026-03-04 00:00:00"),
        ("yyyy-MM-dd['T'HH:mm]", "2026-03-04T25:00", None),
        ("dd.MM.yyyy", "04x03x2026", None),
    ],
)
def test_javas_letters_are_read(time_format, text, moment):
    found = parse_time(text, time_format)
    assert (found and str(found)) == moment
