"""Give each profile a segment. Those that are stored are of whole tables, and so have none."""

from alembic import op
from sqlalchemy import Column, String

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("profiles", Column("segment", String, nullable=False, server_default=""))
    op.create_index("profiles_by_segment", "profiles", ["deployment", "asset", "segment", "start"])
