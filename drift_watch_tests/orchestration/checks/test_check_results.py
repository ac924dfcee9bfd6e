"""Beside a DuckDB file the user's checks are not rerun: their own runs' results are used."""

import dagster as dg
import pytest

from drift_watch import DriftWatchConfig
from drift_watch.config.loading import load_config
from drift_watch.incidents.facts import Recheck, RecheckOutcome
from drift_watch.monitoring.records import Materialization
from drift_watch.orchestration.checks.user_checks import CheckResults
from drift_watch.orchestration.reading.warehouse import ProjectWarehouse
from drift_watch_tests.small_shop import DAILY, day

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def outcome(shop):
    [recheck] = [r for r in shop.incident().rechecks if r.asset == "revenue"]
    return recheck.checks["has_rows"]


def run(instance, definitions, selection, partition=None):
    job = definitions.resolve_implicit_global_asset_job_def().get_subset(
        asset_selection=selection.resolve(graph := definitions.resolve_asset_graph()),
        asset_check_selection=selection.resolve_checks(graph),
    )
    tags = {"dagster/partition": partition} if partition else {}
    return job.execute_in_process(QUIET, instance, tags=tags, raise_on_error=False).run_id


def test_the_result_of_the_run_that_built_it_is_shown_and_nothing_is_rerun(shop):
    built = shop.start().load(0, euro="eur")
    shop.checks_run.clear()
    shop.settle()

    assert shop.checks_run == []
    assert outcome(shop) == RecheckOutcome(
        result="passed", detail=f"in run {built.run_id[:8]}, not rerun"
    )
    assert f"Your checks pass: has_rows (in run {built.run_id[:8]}, not rerun)." in shop.note()


@pytest.mark.stories
def test_a_build_without_its_checks_says_so_until_they_are_run(shop):
    shop.start().load(0, models=["staged"], euro="eur")
    revenue = dg.AssetSelection.assets("revenue")
    run(shop.instance, shop.definitions, revenue.without_checks(), day(0))
    shop.settle()
    assert outcome(shop).result == "not_checked"
    assert "Could not rerun has_rows: it could lock your runs out of the DuckDB" in shop.note()

    later = run(shop.instance, shop.definitions, revenue - revenue.without_checks(), day(0))
    shop.settle()
    assert outcome(shop) == RecheckOutcome(result="passed", detail=f"in run {later[:8]}, not rerun")


@pytest.mark.stories
def test_a_view_has_the_result_of_its_build_only_if_that_saw_the_drift(shop):
    def view(name):
        checks = [dg.AssetCheckSpec("ok", asset=name)]

        @dg.asset(name=name, deps=["orders"], kinds={"view"}, check_specs=checks)
        def build() -> dg.MaterializeResult:
            return dg.MaterializeResult(check_results=[dg.AssetCheckResult(passed=True)])

        return build

    shop.start(dg.Definitions([view("during"), view("after")])).load(0, ["during"], euro="eur")
    shop.settle()
    shop.load(0, ["after"])
    shop.daemon.tick("drift_watch_own_checks")

    results = {r.asset: r.checks["ok"].result for r in shop.incident().rechecks}
    assert results == {"during": "passed", "after": "not_checked"}


class Project:
    """One partitioned asset, whose check passes or fails as it is told."""

    def __init__(self, instance):
        self.instance, self.passes, self.crashes, self.meanwhile = instance, True, False, None

        @dg.asset(partitions_def=DAILY)
        def revenue() -> None:
            if self.crashes:
                raise RuntimeError("half written")

        @dg.asset_check(asset=revenue)
        def is_right():
            passes = self.passes
            if other := self.meanwhile:
                self.meanwhile = None
                other()
            return dg.AssetCheckResult(passed=passes)

        self.definitions = dg.Definitions([revenue], asset_checks=[is_right])

    def do(self, what, number=0):
        both = dg.AssetSelection.assets("revenue")
        selections = {"build": both.without_checks(), "check": both - both.without_checks()}
        self.passes, self.crashes = "failing" not in what, what == "crash"
        selection = selections.get(what.removeprefix("failing "), both)
        run(self.instance, self.definitions, selection, None if number is None else day(number))

    def result_for_first_build(self):
        key = dg.AssetKey("revenue")
        wanted = dg.AssetRecordsFilter(key, asset_partitions=[day(0)])
        [first] = self.instance.fetch_materializations(wanted, 1, ascending=True).records
        recheck = Recheck(
            asset="revenue",
            partition=day(0),
            built_at=Materialization(asset="revenue", at=first.timestamp).at,
            windows=(),
            checks={"is_right": RecheckOutcome()},
        )
        results = CheckResults(self.instance, None)
        return (
            results.of(results.build_of(key, recheck), recheck)
            .get("is_right", RecheckOutcome())
            .result
        )


@pytest.fixture
def project():
    with dg.DagsterInstance.ephemeral() as instance:
        yield Project(instance)


@pytest.mark.parametrize(
    ("history", "result"),
    [
        ([("failing both", 0), ("both", 0), ("both", 1)], "failed"),
        ([("build", 0), ("failing check", 0)], "failed"),
        ([("check", 0), ("build", 0)], "pending"),
        ([("build", 0), ("both", 1), ("check", 1), ("check", None)], "pending"),
        ([("build", 0), ("both", 0)], "pending"),
        ([("build", 0), ("build", 0), ("check", 0)], "pending"),
        ([("build", 0), ("crash", 0), ("check", 0)], "pending"),
    ],
    ids=["own", "later", "earlier", "other partition", "rebuild", "after rebuild", "after crash"],
)
def test_a_result_counts_only_for_the_build_that_it_checked(project, history, result):
    for step in history:
        project.do(*step)
    assert project.result_for_first_build() == result


@pytest.mark.parametrize("during", ["check", "both"])
def test_a_check_that_overlaps_a_build_counts_for_nothing(project, during):
    project.meanwhile = lambda: project.do("build")
    project.do(during)
    assert project.result_for_first_build() == "pending"


class DuckDBResource(dg.ConfigurableResource):
    database: str


@pytest.mark.parametrize(
    ("settings", "resources", "reruns"),
    [
        ({"database": "w.duckdb"}, {}, False),
        ({}, {"db": DuckDBResource(database="w.duckdb")}, False),
        ({}, {"db": DuckDBResource(database="md:shop")}, True),
        ({"warehouse": {"url_variable": "URL"}}, {}, True),
        ({"database": "w.duckdb", "rerun_checks": True}, {}, True),
        ({"rerun_checks": False}, {}, False),
    ],
)
def test_checks_are_rerun_by_default_unless_there_is_a_duckdb_file(settings, resources, reruns):
    config = load_config(DriftWatchConfig(watch="orders", **settings))
    assert ProjectWarehouse(config, resources, None).reruns_checks is reruns
