"""The warehouse's own record of what was published. It is written in the transaction that
publishes the rows, so it is right after any crash, and outlasts the store."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from datetime import datetime

from drift_watch.warehouse.adapters.base import WarehouseAdapter

TABLE = "drift_watch_quarantine.publications"


@dataclass(frozen=True)
class Publication:
    """The warehouse's record that a batch was published."""

    batch_order: int  # among those of its asset
    batch_id: int
    published_at: int  # in milliseconds since 1970
    asset: str
    partition_key: str
    batch_table: str
    run_id: str  # that delivered the batch
    root_run_id: str  # of which that run is a retry or a re-execution, or else its own
    fingerprint: str

    @property
    def rows(self) -> int:
        return int(self.fingerprint.partition(":")[0] or 0)


_COLUMNS = ", ".join(field.name for field in fields(Publication))


def milliseconds(moment: datetime) -> int:
    return int(moment.timestamp() * 1000)


def recording(adapter: WarehouseAdapter, publication: Publication) -> str:
    """The statement that records it."""
    return adapter.insert_statement(f"{TABLE} ({_COLUMNS})", [astuple(publication)])


def latest(adapter: WarehouseAdapter, asset: str, **equal: str) -> Publication | None:
    """The asset's last publication among those whose fields have these values."""
    tests = [f"{name} = {adapter.dialect.literal(value)}" for name, value in equal.items()]
    return next(iter(_find(adapter, asset, tests, " limit 1")), None)


def as_long(adapter: WarehouseAdapter, asset: str, rows: int) -> list[Publication]:
    """The last few with that many rows, each unless a later one had the same. The latest first."""
    latest_of = dict[str, Publication]()
    for each in _find(adapter, asset, [f"fingerprint like '{rows}:%'"], " limit 10"):
        latest_of.setdefault(each.fingerprint, each)
    return list(latest_of.values())


def since(adapter: WarehouseAdapter, asset: str, moment: datetime) -> list[Publication]:
    """The asset's publications since that moment, the latest first."""
    return _find(adapter, asset, [f"published_at >= {milliseconds(moment)}"])


def _find(
    adapter: WarehouseAdapter, asset: str, tests: Sequence[str], limit: str = ""
) -> list[Publication]:
    where = " and ".join([f"asset = {adapter.dialect.literal(asset)}", *tests])
    query = f"select {_COLUMNS} from {TABLE} where {where} order by batch_order desc{limit}"
    return [Publication(*row.values()) for row in adapter.execute(query)]
