"""A Postgres log holds the statements of every database on its server."""

from urllib.parse import urlsplit

import pytest

from drift_watch.cli.contracts.consumers import database_in
from drift_watch.core.errors import DriftWatchError
from drift_watch.lineage.query_logs.survey import Survey


@pytest.mark.postgres
def test_only_the_tables_own_database_counts_and_doubt_is_told(tmp_path, monkeypatch):
    import psycopg

    from drift_watch_tests.postgres_server import running_server

    table = "create table orders (id int);"
    settings = "-c logging_collector=on -c log_destination=csvlog -c log_statement=all"
    with running_server(settings) as new_database:
        urls = {"billing": new_database(), "staging": new_database()}
        for application, url in urls.items():
            with psycopg.connect(url, autocommit=True, application_name=application) as db:
                db.execute(table)
                db.execute(f"select id from orders /* of {application} */")
                text = ""
                while f"of {application}" not in text:  # the collector writes a moment later
                    [(text,)] = db.execute("select pg_read_file(pg_current_logfile('csvlog'))")
    (log := tmp_path / "postgres.csv").write_text(text)
    (schema := tmp_path / "schema.sql").write_text(table)
    own, other = (urlsplit(url).path[1:] for url in urls.values())

    def readers(name, database=None):
        found = Survey([log], schema, "postgres", database=database).of({name: None})[name]
        return [reader.name for reader in found.readers], " ".join(found.notes)

    monkeypatch.setenv("WAREHOUSE", urls["billing"])
    for names, notes in (
        readers(f"{own}.public.orders"),
        readers("orders", database_in("WAREHOUSE")),
    ):
        assert names == ["tester/billing"]
        assert other in notes
        assert "left out" in notes
    names, notes = readers("orders")
    assert names == ["tester/billing", "tester/staging"]
    assert "name the table as DATABASE.SCHEMA.TABLE" in notes
    with pytest.raises(DriftWatchError, match="no statements for the database 'misspelt'"):
        readers("misspelt.public.orders")
