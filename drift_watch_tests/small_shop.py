"""A few assets on real Dagster and DuckDB, quick enough to build anew for each test."""

import json
from datetime import UTC, date, datetime, timedelta
from unittest.mock import patch

import dagster as dg
import duckdb
from typer.testing import CliRunner

from drift_watch import DriftWatchConfig, with_drift_watch
from drift_watch.cli import app
from drift_watch.core.documents.blocks import plain
from drift_watch.core.state.store import Store
from drift_watch.incidents import records
from drift_watch.incidents.rendering.note.compose import compose
from drift_watch.incidents.rendering.note.links import Links
from drift_watch.incidents.review import review
from drift_watch.orchestration.local_daemon import LocalDaemon

FIRST = date(2025, 1, 1)
HISTORY = 35
DAILY = dg.DailyPartitionsDefinition("2025-01-01", end_date="2025-07-01")
MONTHLY = dg.MonthlyPartitionsDefinition("2025-01-01", end_date="2025-07-01")
MODELS = {
    "staged": ("orders", DAILY, "select day, currency, amount from orders"),
    "revenue": (
        "staged",
        DAILY,
        "select day, amount\nfrom staged\nwhere currency in ('EUR', 'USD')",
    ),
    "monthly": (
        "revenue",
        MONTHLY,
        "select date_trunc('month', day)::date as day, sum(amount) as eur from revenue group by 1",
    ),
    "counts": ("orders", DAILY, "select day, count(*) as orders from orders group by day"),
}


def day(number):
    """Day 0 is the first after the history."""
    return (FIRST + timedelta(HISTORY + number)).isoformat()


def orders_sql(first, days=1, rows=200, euro="EUR", factor=1, dollar="USD"):
    return f"""
        select date '{first}' + d::int as day,
               case when i % 10 < 3 then '{euro}' else '{dollar}' end as currency,
               (100 + i % 20) * {factor}::double as amount
        from range({days}) a(d), range({rows}) b(i)"""


def days_ago(number):
    return (datetime.now(UTC).date() - timedelta(number)).isoformat()


def outcome_of(*words):
    """The exit code and the JSON."""
    result = CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False)
    return result.exit_code, json.loads(result.stdout)


def run_command(*words):
    """Its standard output. A mistake is raised, as the program's `main` would report it."""
    result = CliRunner().invoke(
        app, list(map(str, words)), catch_exceptions=False, env={"COLUMNS": "200"}
    )
    assert result.exit_code == 0, result.output
    return result.stdout


class Deployment:
    """A Dagster instance, a DuckDB file and a store."""

    def __init__(self, folder):
        self.folder = folder
        self.database = folder / "warehouse.duckdb"
        self.store_url = f"sqlite:///{folder}/store.db"
        self.instance = dg.DagsterInstance.ephemeral(
            str(folder), settings={"telemetry": {"enabled": False}}
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.instance.dispose()

    def sql(self, statement):
        with duckdb.connect(self.database) as db:
            return db.execute(statement).fetchall()

    def wrap(self, definitions, **settings):
        """Also stands for a restart: the new daemon has no cursors."""
        config = DriftWatchConfig(**{"database": self.database, "store": self.store_url} | settings)
        self.definitions = with_drift_watch(definitions, config)
        self.daemon = LocalDaemon(self.definitions, self.instance)
        return self

    def settle(self):
        return self.daemon.settle()

    def build(self, *names, partition=None):
        job = self.definitions.resolve_implicit_global_asset_job_def()
        result = job.execute_in_process(
            {"loggers": {"console": {"config": {"log_level": "ERROR"}}}},
            instance=self.instance,
            partition_key=partition,
            asset_selection=[dg.AssetKey.from_user_string(name) for name in names],
        )
        assert result.success
        return result

    def tick_schedule(self):
        schedule = self.definitions.resolve_schedule_def("drift_watch_sources")
        # Built by hand, a schedule's context cannot find an instance that is in memory.
        with (
            patch.object(dg.ScheduleEvaluationContext, "instance", self.instance),
            dg.build_schedule_context() as context,
        ):
            requests = schedule.evaluate_tick(context).run_requests
        return [self.daemon.execute(request, "drift_watch") for request in requests]

    @property
    def store(self):
        return Store(self.store_url, "default")

    def incidents(self):
        with self.store.read() as tx:
            return records.every(tx)

    def incident(self):
        [only] = self.incidents()
        return only

    def decisions(self, incident=1):
        with self.store.read() as tx:
            return [stored.record for stored in records.decisions_of(tx, incident)]

    def answer(self, reply, report=None, incident=1):
        reports = [report] if report else []
        return review(self.store, [incident], reply, reports, "on call", "looked into it")[0]

    def note(self, incident=1):
        with self.store.read() as tx:
            note = compose(records.load(tx, incident), Links())
        items = (item for section in note.sections for item in section.items)
        lines = (line for item in items for line in (item.line, *item.details))
        return "\n".join(map(plain, (note.lead, *lines)))

    def command(self, *words):
        """The command line, on this store."""
        config = self.folder / "for_commands.yaml"
        config.write_text(f"watch: orders\nstore: {self.store_url}\n")
        return run_command(*words, "--config", config)

    def built(self, since=0):
        """The user's materializations in order, after the first so many."""
        runs = reversed(self.instance.get_runs())
        kind = dg.DagsterEventType.ASSET_MATERIALIZATION
        entries = (e for run in runs for e in self.instance.all_logs(run.run_id, of_type=kind))
        events = (entry.asset_materialization for entry in entries)
        found = [(e.asset_key.to_user_string(), e.partition) for e in events]
        return [pair for pair in found if not pair[0].startswith("drift_watch/")][since:]

    def materializations(self, asset):
        """The events of one asset, in the order in which they were reported."""
        key = dg.AssetKey.from_user_string(asset)
        return self.instance.fetch_materializations(key, 1000, ascending=True).records

    def shown(self, asset):
        """The metadata that Dagster shows for one asset."""
        event = self.materializations(asset)[-1].asset_materialization
        return {label: each.value for label, each in event.metadata.items()}

    def badge(self, asset, name):
        """What Dagster shows: passed, ERROR, WARN, or None if there is no result."""
        evaluation = self.evaluation(asset, name)
        return evaluation and ("passed" if evaluation.passed else evaluation.severity.value)

    def evaluation(self, asset, name):
        key = dg.AssetCheckKey(dg.AssetKey.from_user_string(asset), f"drift_watch_{name}")
        found = self.instance.event_log_storage.get_latest_asset_check_execution_by_key([key])
        is_done = key in found and found[key].status.value != "PLANNED"
        return found[key].evaluation if is_done else None


class SmallShop(Deployment):
    """orders -> staged -> revenue -> monthly, and orders -> counts, which ignores currency."""

    def __init__(self, folder):
        super().__init__(folder)
        self.feed = {}
        self.checks_run = []
        queries = {"orders": orders_sql(FIRST, HISTORY)} | {n: m[-1] for n, m in MODELS.items()}
        self.sql(";".join(f"create table {name} as {query}" for name, query in queries.items()))

    def start(self, extra=None, **settings):
        self.settings = {
            "watch": "orders",
            "platform_owner": "platform",
            "reports": {"revenue": {"owner": "finance"}, "monthly": {"owner": "board"}},
        } | settings
        definitions = dg.Definitions.merge(self.user_definitions(), extra or dg.Definitions())
        self.wrap(definitions, **self.settings)
        self.settle()
        return self

    def load(self, number, models=("staged", "revenue", "counts"), **feed):
        self.feed = feed
        return self.build("orders", *models, partition=day(number))

    def user_definitions(self):
        @dg.asset(partitions_def=DAILY, metadata={"partition_expr": "day"})
        def orders(context) -> None:
            self._replace(context, "orders", orders_sql(context.partition_key, **self.feed))

        return dg.Definitions(
            assets=[orders, *(self._model(name, *model) for name, model in MODELS.items())],
            asset_checks=[self._check("revenue"), self._check("counts")],
        )

    def _model(self, name, parent, partitions, query):
        metadata = {"partition_expr": "day", "drift_watch/sql": query}

        @dg.asset(name=name, deps=[parent], partitions_def=partitions, metadata=metadata)
        def model(context) -> None:
            self._replace(context, name, query)

        return model

    def _check(self, name):
        @dg.asset_check(asset=name, name="has_rows")
        def has_rows(context):
            self.checks_run.append((name, context.run.tags.get("dagster/partition")))
            return dg.AssetCheckResult(passed=bool(self.sql(f"from {name} limit 1")))

        return has_rows

    def _replace(self, context, table, query):
        start, end = context.partition_time_window
        within = f"day >= '{start.date()}' and day < '{end.date()}'"
        self.sql(
            f"delete from {table} where {within}; insert into {table} from ({query}) where {within}"
        )
