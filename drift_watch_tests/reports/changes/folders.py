"""Two folders of SQL over one small database, and what `diff` says of them."""

import json

import duckdb
from typer.testing import CliRunner

from drift_watch.cli import app

SCHEMA = """
create table orders (id int, customer_id int, day date, region varchar, email varchar, cents int);
create table customers (id int, tier varchar);
"""
DATA = """
insert into orders select i, i % 7, date '2026-03-01' + (i % 4)::int,
    ['north', 'south', 'west'][i % 3 + 1], 'user' || i % 5 || '@example.com', 100 * (i % 9 + 1)
from range(60) t(i);
insert into customers select i % 6, if(i % 2 = 0, 'gold', 'plain') from range(8) t(i);
"""
MODELS = {
    "staged": "select id, customer_id, day, region, email, cents / 100 as gross\nfrom orders",
    "tiers": "select id as customer_id, tier from customers",
    "wide": "select * from staged",
    "takings": "select day, region,\n  sum(gross) as gross\nfrom wide\ngroup by 1, 2",
    "counts": "select region, count(*) as orders from staged group by region",
    "tiered": "select s.id from staged as s left join tiers as t using (customer_id)",
}


class Folders:
    def __init__(self, home, models=MODELS):
        self.home, self.models = home, dict(models)
        self.database = home / "shop.duckdb"
        (home / "schema.sql").write_text(SCHEMA)
        with duckdb.connect(self.database) as db:
            db.execute(SCHEMA + DATA)

    def write(self, side, models):
        (folder := self.home / side).mkdir(exist_ok=True)
        for old in folder.glob("*.sql"):
            old.unlink()
        for name, sql in models.items():
            (folder / f"{name}.sql").write_text(sql)
        return folder

    def run(self, *options, **edits):
        """An edit is new SQL, a pair of texts to replace, or None to remove the model."""
        head = self.models | {
            name: self.models[name].replace(*edit) if isinstance(edit, tuple) else edit
            for name, edit in edits.items()
        }
        assert head != self.models
        folder = self.write("head", {name: sql for name, sql in head.items() if sql})
        words = ["diff", "--sql", folder, "--schema", self.home / "schema.sql"]
        words += ["--base", self.write("base", self.models), *options]
        return CliRunner().invoke(
            app, list(map(str, words)), catch_exceptions=False, env={"COLUMNS": "200"}
        )

    def said(self, *options, **edits):
        return json.loads(self.run("--json", *options, **edits).stdout)

    def measured(self, *options, **edits):
        return self.said("--database", self.database, *options, **edits)
