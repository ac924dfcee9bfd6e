"""Which segment of a dependant reads a segment of its parent."""

import dagster as dg
import pytest

from drift_watch import DriftWatchConfig, with_drift_watch
from drift_watch.core.periods import ALL_TIME
from drift_watch.lineage.logic import TimeReach
from drift_watch.orchestration.context import wrapped_in

DAILY = dg.DailyPartitionsDefinition("2026-01-01")
REGIONS = dg.StaticPartitionsDefinition(["north", "south"])
GRID = dg.MultiPartitionsDefinition({"area": REGIONS, "date": DAILY})
SOUTH = (("area", "south"),)


def project_with(partitions, mapping=None):
    @dg.asset(partitions_def=GRID)
    def orders() -> None: ...

    @dg.asset(partitions_def=partitions, deps=[dg.AssetDep(orders, partition_mapping=mapping)])
    def report() -> None: ...

    config = DriftWatchConfig(watch="orders")
    return wrapped_in(with_drift_watch(dg.Definitions([orders, report]), config)).project


def by(name, keys):
    return dg.MultiPartitionsDefinition({name: dg.StaticPartitionsDefinition(keys), "date": DAILY})


def only(**names):
    same = dg.IdentityPartitionMapping()
    return dg.MultiPartitionMapping(
        {a: dg.DimensionPartitionMapping(b, same) for a, b in names.items()}
    )


@pytest.mark.parametrize(
    ("partitions", "mapping", "segment"),
    [
        (GRID, None, SOUTH),
        (REGIONS, None, (("partition", "south"),)),
        (by("area", ["south"]), None, SOUTH),
        (by("city", ["north", "south"]), only(area="city", date="date"), (("city", "south"),)),
        (DAILY, None, ()),
        (None, None, ()),
        (by("article", ["tea", "jam"]), None, ()),
        (by("area", ["north", "south", "all"]), None, ()),
        (GRID, only(date="date"), ()),
        (GRID, dg.AllPartitionMapping(), ()),
    ],
)
def test_a_segment_is_kept_only_where_each_partition_reads_its_own(partitions, mapping, segment):
    graph = project_with(partitions, mapping).graph

    assert graph.rows_below("orders", ALL_TIME.within(SOUTH), "report").segment == segment


@pytest.mark.parametrize(
    ("partitions", "span"), [(DAILY, TimeReach()), (REGIONS, TimeReach(back=None, ahead=None))]
)
def test_a_mapping_that_drops_the_date_reaches_all_time(partitions, span):
    mapping = dg.MultiToSingleDimensionPartitionMapping()

    assert project_with(partitions, mapping).graph["report"].spans["orders"] == span


def test_a_key_from_before_the_asset_had_segments_is_of_all_segments():
    orders = project_with(None).tables["orders"]

    old, new = orders.rows_of("2026-03-14"), orders.rows_of("south|2026-03-14")

    assert (old.segment, old.within(SOUTH)) == ((), new)
