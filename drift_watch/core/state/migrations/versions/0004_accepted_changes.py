"""Add the changes that owners accept before they are deployed."""

from alembic import op
from sqlalchemy import Column, Integer, String, Text
from sqlalchemy.sql.schema import SchemaItem

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    own: dict[str, list[SchemaItem]] = {
        "acceptances": [Column("incident", Integer), Column("seal", String, nullable=False)],
        "foreseen_revisions": [Column("asset", String, primary_key=True)],
    }
    for name, columns in own.items():
        op.create_table(
            name,
            Column("deployment", String, primary_key=True),
            Column("id", Integer, primary_key=True, autoincrement=False),
            *columns,
            Column("body", Text, nullable=False),
        )
    op.create_index("acceptances_by_incident", "acceptances", ["deployment", "incident"])
