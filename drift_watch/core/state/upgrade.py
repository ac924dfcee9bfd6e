"""Bring a store up to this version's format."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.state.tables import FORMAT

_VERSION = text("select version_num from alembic_version")


def stored_format(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    version: str | None = connection.scalar(_VERSION)
    return version


def upgrade(connection: Connection) -> None:
    # Alembic is slow to import, and needed only when the format changes.
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config(attributes={"connection": connection})
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    found = stored_format(connection)
    if found is not None and found not in known:
        raise _too_new(found)
    command.upgrade(config, "head")


def refuse_if_upgraded(connection: Connection) -> None:
    """Raise if a newer version has migrated the open store, as in a rolling deployment."""
    if (found := connection.scalar(_VERSION)) != FORMAT:
        raise _too_new(found)


def _too_new(found: str) -> DriftWatchError:
    return DriftWatchError(
        f"The store has format {found!r}, which this drift-watch does not know. Upgrade"
        " drift-watch, or give it a database of its own. Nothing was changed."
    )
