"""The first tables."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Date, Double, Integer, String, Text
from sqlalchemy.sql.schema import SchemaItem

revision = "0001"
down_revision = None


def _create_records(name: str, *columns: SchemaItem) -> None:
    deployment = Column("deployment", String, primary_key=True)
    op.create_table(name, deployment, *columns, Column("body", Text, nullable=False))


def upgrade() -> None:
    op.create_table(
        "deployments",
        Column("deployment", String, primary_key=True),
        Column("revision", BigInteger, nullable=False),
    )
    _create_records("sites")
    _create_records("table_states", Column("asset", String, primary_key=True))
    _create_records("cache", Column("slot", String, primary_key=True))
    _create_records("locations", Column("name", String, primary_key=True))
    _create_records("lineages", Column("name", String, primary_key=True))
    _create_records(
        "compiled_sql",
        Column("asset", String, primary_key=True),
        Column("at", Double, primary_key=True),
    )
    _create_records(
        "profiles",
        Column("asset", String, primary_key=True),
        Column("period", String, primary_key=True),
        Column("start", Double, nullable=False),
    )
    op.create_index("profiles_by_time", "profiles", ["deployment", "asset", "start"])
    _create_records(
        "builds",
        Column("asset", String, primary_key=True),
        Column("at", Double, primary_key=True),
        Column("partition", String, primary_key=True),
    )
    _create_records(
        "tasks",
        Column("id", String, primary_key=True),
        Column("kind", String, nullable=False),
        Column("subject", String, nullable=False),
        Column("state", String, nullable=False),
        Column("batch", String),
    )
    op.create_index("tasks_by_subject", "tasks", ["deployment", "subject"])
    _create_records(
        "incidents",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("state", String, nullable=False),
        Column("followed", Boolean, nullable=False),
    )
    op.create_index("incidents_followed", "incidents", ["deployment", "followed"])
    for ledger in ("decisions", "walks"):
        _create_records(
            ledger,
            Column("id", Integer, primary_key=True, autoincrement=False),
            Column("incident", Integer),
            Column("seal", String, nullable=False),
        )
        op.create_index(f"{ledger}_by_incident", ledger, ["deployment", "incident"])
    _create_records(
        "seals",
        Column("ledger", String, primary_key=True),
        Column("incident", Integer, primary_key=True, autoincrement=False),
    )
    _create_records(
        "batches",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("asset", String, nullable=False),
        Column("state", String, nullable=False),
        Column("was_held", Boolean, nullable=False),
    )
    op.create_index("batches_by_state", "batches", ["deployment", "state", "asset"])
    _create_records(
        "contracts",
        Column("contract", String, primary_key=True),
        Column("asset", String, primary_key=True),
        Column("major", Integer, primary_key=True, autoincrement=False),
    )
    _create_records(
        "annotations",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("asset", String, nullable=False),
        Column("incident", Integer),
    )
    _create_records(
        "fingerprints",
        Column("asset", String, primary_key=True),
        Column("period", String, primary_key=True),
    )
    _create_records("rollouts", Column("asset", String, primary_key=True))
    _create_records("outlines", Column("location", String, primary_key=True))
    op.create_table(
        "metric_history",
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
    _create_records(
        "model_answers",
        Column("key", String, primary_key=True),
        Column("until", Double, nullable=False),
    )
    _create_records(
        "corrections",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("asset", String, nullable=False),
    )
    _create_records(
        "messages",
        Column("key", String, primary_key=True),
        Column("incident", Integer),
        Column("is_open", Boolean, nullable=False),
    )
    op.create_index("messages_by_incident", "messages", ["deployment", "incident"])
    op.create_index("messages_open", "messages", ["deployment", "is_open"])
