"""What the definitions say of each asset. It is stored, so that commands need not load them."""

from datetime import datetime

from drift_watch.core.periods import Grain
from drift_watch.core.records import Json, Record
from drift_watch.core.segments import Dimensions
from drift_watch.core.state import tables
from drift_watch.core.state.repository import Repository
from drift_watch.core.state.store import Store, Transaction
from drift_watch.lineage.graph import LineageGraph, LineageNode
from drift_watch.monitoring.locations import LOCATIONS, UNNAMED
from drift_watch.monitoring.project import Project, Table
from drift_watch.reports.commitments.terms import Commitment
from drift_watch.reports.coverage.kinds import Cover

_OF_ANY_LOCATION = ("is_watched", "is_report", "dbt_settings", "owners", "dimensions")


class PartitionsOutline(Record):
    cron: str
    format: str
    start: datetime
    end: datetime | None = None
    exclusions: tuple[str, ...] = ()  # cron expressions
    excluded: tuple[datetime, ...] = ()


class Periods(Record):
    """How an asset is cut into periods."""

    timezone: str
    grain: Grain = "day"
    partitions: PartitionsOutline | None = None


class AssetOutline(Record):
    parents: tuple[str, ...] = ()
    is_report: bool = False
    is_table: bool = True  # and not a dashboard, or a model that is only part of another
    is_watched: bool = False
    owners: tuple[str, ...] = ()
    periods: Periods | None = None
    dimensions: tuple[str, ...] = ()  # of its partitions, apart from time
    covers: tuple[Cover, ...] = ()
    dbt_settings: Json | None = None  # for the commands that read the config without Dagster


class Outline(Record):
    """The assets and commitments of one code location."""

    location: str = ""
    assets: dict[str, AssetOutline]
    commitments: tuple[Commitment, ...] = ()

    def graph(self) -> LineageGraph:
        return LineageGraph(
            LineageNode(name, asset.parents, owners=asset.owners, is_report=asset.is_report)
            for name, asset in self.assets.items()
        )


OUTLINES = Repository(tables.outlines, Outline)


def stored_outline(tx: Transaction) -> Outline | None:
    """The stored outlines of all code locations as one, or None if there are none."""
    outlines, assets = OUTLINES.find(tx), dict[str, AssetOutline]()
    for name, asset in (item for outline in outlines for item in outline.assets.items()):
        known = assets.get(name, asset)
        fuller = max(known, asset, key=lambda each: (len(each.parents), each.periods is not None))
        covers = tuple(dict.fromkeys((*known.covers, *asset.covers)))
        flags = {f: getattr(known, f) or getattr(asset, f) for f in _OF_ANY_LOCATION}
        assets[name] = fuller.model_copy(update={"covers": covers, **flags})
    commitments = tuple(each for outline in outlines for each in outline.commitments)
    return Outline(assets=assets, commitments=commitments) if outlines else None


def stored_project(tx: Transaction, outline: Outline, store: Store, owner: str) -> Project:
    """As much of the project as it takes to tell each watched table's status."""
    watchers = {
        name: each.location or UNNAMED
        for each in OUTLINES.find(tx)
        for name, asset in each.assets.items()
        if asset.is_watched
    }
    known = {
        name: Table(
            name,
            dimensions=Dimensions(asset.dimensions, ()) if asset.dimensions else None,
            is_watched=asset.is_watched,
            watched_in=watchers.get(name),
        )
        for name, asset in outline.assets.items()
    }
    alive = {location.name for location in LOCATIONS.find(tx) if not location.has_missed_beats}
    silent = tuple({*watchers.values()} - alive)
    return Project(outline.graph(), known, store, owner, silent_locations=silent)
