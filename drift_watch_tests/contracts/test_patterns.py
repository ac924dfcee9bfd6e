import duckdb
import pytest

from drift_watch.contracts.odcs.patterns import compiled, translated
from drift_watch_tests.contracts.patterns import CASES, TEXTS, generated


@pytest.mark.parametrize(("pattern", "right", "wrong"), CASES)
def test_a_pattern_means_what_ecma_262_says(pattern, right, wrong):
    assert [bool(compiled(pattern).search(text)) for text in (right, wrong)] == [True, False]


@pytest.mark.parametrize(
    "pattern", [r"\p{L}", "[[:alpha:]]", "a++", "(?s).", "(a", "a)", "[a", "[z-a]", r"\b+", "a\\"]
)
def test_what_is_not_ecma_262_is_refused(pattern):
    with pytest.raises(ValueError, match=r"\w"):
        compiled(pattern)


def test_duckdbs_form_gives_the_same_verdicts():
    with duckdb.connect() as db:
        for pattern in (each for each in generated(200) if translated(each, "re2")):
            query = "select list_transform(?, lambda t: regexp_matches(t, ?))"
            [[found]] = db.execute(query, [TEXTS, translated(pattern, "re2")]).fetchall()
            assert found == [bool(compiled(pattern).search(text)) for text in TEXTS], pattern


def test_the_posix_form_gives_the_same_verdicts():
    """On DuckDB, whose regex engine also reads POSIX."""
    patterns = [*(case[0] for case in CASES), *generated(300)]
    forms = {pattern: form for pattern in patterns if (form := translated(pattern, "posix"))}
    query = (
        "select p, t, regexp_matches(t, f) from (select unnest(?) p, unnest(?) f), unnest(?) x(t)"
    )
    found = duckdb.connect().execute(query, [list(forms), list(forms.values()), TEXTS]).fetchall()

    assert len(forms) > 80
    assert [(p, t) for p, t, matches in found if matches != bool(compiled(p).search(t))] == []
