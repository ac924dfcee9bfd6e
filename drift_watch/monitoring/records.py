"""What monitoring keeps in the store: profiles, materializations and each table's state."""

from collections.abc import Iterable
from datetime import UTC, datetime
from uuid import uuid4

from pydantic import Field

from drift_watch.core.periods import ALL_TIME, Period, Window, now
from drift_watch.core.records import Record
from drift_watch.core.state import tables
from drift_watch.core.state.repository import Repository
from drift_watch.core.state.store import Transaction
from drift_watch.lineage.cache import Cache
from drift_watch.lineage.catalog import WarehouseCatalog
from drift_watch.monitoring.detection.finding import Evaluation, Finding, PeriodProfile
from drift_watch.warehouse.privacy.reasons import Reason

_EPOCH = datetime.fromtimestamp(0, UTC)


class ProfileResult(PeriodProfile):
    """The current profile of one period of one asset, and what the detector made of it."""

    asset: str
    evaluation: Evaluation | None = None  # None for history, which is only learnt from
    glance: Evaluation | None = None  # of the latest period of history: for its badge alone
    since: datetime  # the earliest moment at which the table can have held these rows
    sure_since: datetime  # and the moment from which it surely did
    read_at: datetime
    explained: tuple[str | None, ...] = ()  # columns that moved, but that Scope skipped

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.evaluation.findings if self.evaluation else ()

    @property
    def is_evaluated(self) -> bool:
        return self.evaluation is not None and self.evaluation.status != "learning"


class Materialization(Record):
    """A materialization. Without a window, it may hold rows of any period."""

    asset: str
    at: datetime
    partition: str | None = None
    window: Window | None = None
    is_full_refresh: bool = False  # of a table that otherwise keeps its earlier rows
    code_version: str | None = None


class TableState(Record):
    """What is known of a table, apart from its profiles."""

    asset: str
    columns: tuple[str, ...] | None = None
    read_at: datetime | None = None
    index: tuple[str, ...] | None = None  # of its pandas frame, when that was last profiled
    is_requested: bool = False  # its history has been asked for
    is_origin: bool = False  # of an incident, so it is read as if it were watched
    problem: str | None = None  # why the last attempt to profile it failed
    is_fingerprinted: bool = False  # its published periods have been asked for
    fingerprint_problem: str | None = None
    personal: dict[str, Reason] = Field(default_factory=dict)  # by column
    # The columns whose values have been purged. None until its older records have been examined.
    purged: tuple[str, ...] | None = None


class DeploymentState(Record):
    """Where and since when this deployment has been watching."""

    since: datetime
    location: str | None = None
    pruned_before: datetime | None = None
    builds_pruned_before: datetime | None = None
    digests: dict[str, datetime] = Field(default_factory=dict)  # the latest, by code location
    # By code location: a digest of the personal columns for which the store has been purged.
    purged: dict[str, str] = Field(default_factory=dict)
    catalogs: dict[str, WarehouseCatalog] = Field(default_factory=dict)  # by code location
    id: str = Field(default_factory=lambda: uuid4().hex)  # tells this store from any other


def _as_history(result: ProfileResult) -> ProfileResult:
    """Production's profile as a branch sees it: history, with no evaluation of the branch's own."""
    glance = result.evaluation or result.glance
    return result.model_copy(update={"evaluation": None, "glance": glance})


class CacheEntry(Record):
    slot: str
    text: str


CACHE = Repository(tables.cache, CacheEntry)
PROFILES = Repository(
    tables.profiles,
    ProfileResult,
    lambda o: {"period": o.period.key, "start": o.period.start.timestamp()},
    inherited=_as_history,
)
BUILDS = Repository(
    tables.builds,
    Materialization,
    lambda b: {"at": b.at.timestamp(), "partition": b.partition or ""},
)
TABLE_STATES = Repository(tables.tables, TableState)
DEPLOYMENT_STATES = Repository(tables.sites, DeploymentState)


def profiles_between(
    tx: Transaction, asset: str, start: datetime, end: datetime
) -> list[ProfileResult]:
    """The stored profiles whose period starts at or after `start` and before `end`, in order."""
    column = tables.profiles.c
    in_range = (column.start >= start.timestamp()) & (column.start < end.timestamp())
    return PROFILES.find(tx, column.asset == asset, in_range, order_by=column.start)


def profiles_before(tx: Transaction, asset: str, period: Period, most: int) -> list[ProfileResult]:
    """The latest stored profiles before this period, oldest first."""
    column = tables.profiles.c
    where = (column.asset == asset) & (column.start < period.start.timestamp())
    return PROFILES.find(tx, where, order_by=column.start.desc(), limit=most)[::-1]


def mark_explained(tx: Transaction, result: ProfileResult, column: str | None) -> None:
    """Note that Scope skipped this column, unless the period has other rows by now."""
    stored = PROFILES.get(tx, asset=result.asset, period=result.period.key)
    if stored and stored.profile.is_of_same_rows(result.profile):
        PROFILES.put(tx, stored.model_copy(update={"explained": (*stored.explained, column)}))


def builds_since(tx: Transaction, assets: Iterable[str], since: datetime) -> list[Materialization]:
    """The materializations of these assets from that moment on, oldest first."""
    column = tables.builds.c
    where = column.asset.in_(list(assets)) & (column.at >= since.timestamp())
    return BUILDS.find(tx, where, order_by=column.at)


def latest_build(tx: Transaction, asset: str) -> Materialization | None:
    """The asset's last materialization, if it has one."""
    return build_before(tx, asset, ALL_TIME.end)


def build_before(tx: Transaction, asset: str, moment: datetime) -> Materialization | None:
    """The asset's latest materialization before that moment."""
    column = tables.builds.c
    where = (column.asset == asset) & (column.at < moment.timestamp())
    return next(iter(BUILDS.find(tx, where, order_by=column.at.desc(), limit=1)), None)


def builds_over(tx: Transaction, asset: str, window: Window) -> list[Materialization]:
    """The materializations that can have written rows of that time, oldest first."""
    builds = builds_since(tx, [asset], max(window.start, _EPOCH))
    return [build for build in builds if window.overlaps(build.window or ALL_TIME)]


def origins(tx: Transaction) -> set[str]:
    """The tables that are profiled because an incident began in them."""
    return {state.asset for state in TABLE_STATES.find(tx) if state.is_origin}


def state_of(tx: Transaction, asset: str) -> TableState:
    """The table's stored state, or a blank one."""
    return TABLE_STATES.get(tx, asset=asset) or TableState(asset=asset)


def stored_columns(tx: Transaction) -> dict[str, tuple[str, ...]]:
    """The columns that each table had when it was last read."""
    return {state.asset: state.columns for state in TABLE_STATES.find(tx) if state.columns}


def stored_catalog(tx: Transaction) -> WarehouseCatalog:
    """What all code locations have learnt of the warehouse, as one catalog."""
    indexes = {s.asset: s.index for s in TABLE_STATES.find(tx) if s.index is not None}
    catalogs = deployment_state(tx).catalogs.values()  # a walk may cross code locations
    return WarehouseCatalog(
        functions=tuple(sorted({name for each in catalogs for name in each.functions})),
        reads=tuple(sorted({read for each in catalogs for read in each.reads})),
        indexes=indexes,
    )


def update_state(tx: Transaction, asset: str, **changes: object) -> None:
    """Change some fields of the table's stored state."""
    TABLE_STATES.put(tx, state_of(tx, asset).model_copy(update=changes))


def deployment_state(tx: Transaction) -> DeploymentState:
    """The deployment's stored state, or a new one that begins now."""
    return DEPLOYMENT_STATES.get(tx) or DeploymentState(since=now())


def load_cache(tx: Transaction) -> Cache:
    return Cache({entry.slot: entry.text for entry in CACHE.find(tx)})


def save_cache(tx: Transaction, cache: Cache) -> None:
    """Store the entries that were added to the cache since it was loaded."""
    for slot, text in cache.fresh.items():
        CACHE.put(tx, CacheEntry(slot=slot, text=text))
