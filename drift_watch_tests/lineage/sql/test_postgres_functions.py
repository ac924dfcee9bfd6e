import pytest

from drift_watch.lineage.sql.syntax.functions import POSTGRES, TABLE_FUNCTIONS


@pytest.mark.postgres
def test_each_function_that_is_taken_as_built_in_is_one(new_database):
    import psycopg

    with psycopg.connect(new_database()) as db:
        own = db.execute("select proname from pg_proc where pronamespace = 11").fetchall()

    assert (POSTGRES | TABLE_FUNCTIONS["postgres"]) - {name for (name,) in own} == set()
