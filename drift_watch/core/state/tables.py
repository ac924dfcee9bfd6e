"""The store's tables. A record is JSON in `body`; the other columns are there to find it by.

A change to a table, or to what a stored record means, needs a migration under
`migrations/versions`, and `FORMAT` must name it.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    Double,
    Index,
    Integer,
    MetaData,
    String,
    Table,
    Text,
)
from sqlalchemy.sql.schema import SchemaItem

FORMAT = "0002"

metadata = MetaData()


def _records(name: str, *items: SchemaItem) -> Table:
    deployment = Column("deployment", String, primary_key=True)
    return Table(name, metadata, deployment, *items, Column("body", Text, nullable=False))


# Every write begins by counting itself here, which makes the writers of a deployment take turns.
deployments = Table(
    "deployments",
    metadata,
    Column("deployment", String, primary_key=True),
    Column("revision", BigInteger, nullable=False),
)
sites = _records("sites")
tables = _records("table_states", Column("asset", String, primary_key=True))
cache = _records("cache", Column("slot", String, primary_key=True))
locations = _records("locations", Column("name", String, primary_key=True))
lineages = _records("lineages", Column("name", String, primary_key=True))
compiled = _records(
    "compiled_sql",
    Column("asset", String, primary_key=True),
    Column("at", Double, primary_key=True),
)
profiles = _records(
    "profiles",
    Column("asset", String, primary_key=True),
    Column("period", String, primary_key=True),
    Column("start", Double, nullable=False),
    Index("profiles_by_time", "deployment", "asset", "start"),
)
builds = _records(
    "builds",
    Column("asset", String, primary_key=True),
    Column("at", Double, primary_key=True),
    Column("partition", String, primary_key=True),
)
tasks = _records(
    "tasks",
    Column("id", String, primary_key=True),
    Column("kind", String, nullable=False),
    Column("subject", String, nullable=False),
    Column("state", String, nullable=False),
    Column("batch", String),
    Index("tasks_by_subject", "deployment", "subject"),
)
incidents = _records(
    "incidents",
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("state", String, nullable=False),
    Column("followed", Boolean, nullable=False),
    Index("incidents_followed", "deployment", "followed"),
)
corrections = _records(
    "corrections",
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("asset", String, nullable=False),
)
messages = _records(
    "messages",
    Column("key", String, primary_key=True),
    Column("incident", Integer),
    Column("is_open", Boolean, nullable=False),
    Index("messages_by_incident", "deployment", "incident"),
    Index("messages_open", "deployment", "is_open"),
)
decisions = _records(
    "decisions",
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("incident", Integer),
    Column("seal", String, nullable=False),
    Index("decisions_by_incident", "deployment", "incident"),
)
walks = _records(
    "walks",
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("incident", Integer),
    Column("seal", String, nullable=False),
    Index("walks_by_incident", "deployment", "incident"),
)
seals = _records(  # the latest of each incident in each ledger, so that a lost last record shows
    "seals",
    Column("ledger", String, primary_key=True),
    Column("incident", Integer, primary_key=True, autoincrement=False),
)
batches = _records(
    "batches",
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("asset", String, nullable=False),
    Column("state", String, nullable=False),
    Column("was_held", Boolean, nullable=False),
    Index("batches_by_state", "deployment", "state", "asset"),
)
contracts = _records(
    "contracts",
    Column("contract", String, primary_key=True),
    Column("asset", String, primary_key=True),
    Column("major", Integer, primary_key=True, autoincrement=False),
)
annotations = _records(
    "annotations",
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("asset", String, nullable=False),
    Column("incident", Integer),
)
fingerprints = _records(
    "fingerprints",
    Column("asset", String, primary_key=True),
    Column("period", String, primary_key=True),
)
rollouts = _records("rollouts", Column("asset", String, primary_key=True))
outlines = _records("outlines", Column("location", String, primary_key=True))
# Users query this one, so it has plain columns. docs/backtests.md describes it.
metric_history = Table(
    "metric_history",
    metadata,
    Column("deployment", String, primary_key=True),
    Column("table_name", String, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("column_name", String, primary_key=True),
    Column("metric", String, primary_key=True),
    Column("value", Double, nullable=False),
    Column("complete", Boolean, nullable=False),
    Column("written_at", Double, nullable=False),
    sqlite_with_rowid=False,
)
answers = _records(
    "model_answers",
    Column("key", String, primary_key=True),
    Column("until", Double, nullable=False),
)
