"""Set CHAINS to try more of them, or run the benchmark `sql_lineage`."""

import os

import pytest

from drift_watch_tests.lineage.sql.chains import database, trial


@pytest.fixture(scope="module")
def db():
    with database() as connection:
        yield connection


@pytest.mark.parametrize("seed", range(int(os.environ.get("CHAINS", "70"))))
def test_no_model_that_a_change_alters_is_called_clear(db, seed):
    _, wrongly_clear, needlessly_assumed = trial(db, seed)

    assert wrongly_clear == []
    assert needlessly_assumed == {}
