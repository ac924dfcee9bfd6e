"""Wrapping leaves what each job, schedule and sensor selects as it was, but for the badges."""

import dagster as dg
import pytest
from dagster import AssetSelection as S

from drift_watch import DriftWatchConfig, with_drift_watch
from drift_watch_tests.small_shop import DAILY

pytestmark = pytest.mark.filterwarnings(
    "ignore::dagster.BetaWarning", "ignore::dagster.SupersessionWarning"
)


class FromManifest(S):
    """As dagster-dbt's selections do, it names its keys whatever the graph holds."""

    def resolve_inner(self, asset_graph, allow_missing):
        return {dg.AssetKey("left")}


EVERY_KEY = S.from_string('key:"*"')
LEAVES = [
    FromManifest(),
    EVERY_KEY,
    S.all(),
    S.all(include_sources=True),
    S.assets("raw"),
    S.groups("default"),
    S.from_string('not key:"report"', include_sources=True) - S.assets("left", "right"),
    S.all_asset_checks(),
    S.checks_for_assets("raw", "report"),
    S.checks(dg.AssetCheckKey(dg.AssetKey("report"), "has_rows")),
]
OPERATORS = [
    lambda s: s,
    lambda s: s.required_multi_asset_neighbors(),
    lambda s: s.upstream(),
    lambda s: s.downstream(depth=1),
    lambda s: s.sinks(),
    lambda s: s.roots(),
    lambda s: s.materializable(),
    lambda s: s.without_checks(),
    lambda s: s.upstream_source_assets() | S.assets("raw"),
    lambda s: (s | S.assets("report")) & EVERY_KEY,
    lambda s: S.all(include_sources=True) - s.required_multi_asset_neighbors(),
]


def project(**more):
    @dg.asset
    def raw() -> None: ...

    @dg.multi_asset(specs=[dg.AssetSpec(n, deps=[raw]) for n in ("left", "right")], can_subset=True)
    def pair(): ...

    @dg.asset(deps=["left"])
    def report() -> None: ...

    @dg.asset_check(asset=report)
    def has_rows(): ...

    return dg.Definitions([raw, pair, report], asset_checks=[has_rows], **more)


def wrap(definitions):
    tables = {"raw": {"columns": ["amount"]}}
    return with_drift_watch(definitions, DriftWatchConfig(watch="raw", tables=tables))


def selected(definitions, selection):
    graph = definitions.resolve_asset_graph()
    keys, checks = selection.resolve(graph), selection.resolve_checks(graph)
    return keys, {c for c in checks if not (keys and c.name.startswith("drift_watch_"))}


def test_every_operator_on_every_kind_of_selection_selects_what_it_did():
    plain = project()
    selections = [operator(leaf) for leaf in LEAVES for operator in OPERATORS]
    sensors = [
        dg.SensorDefinition(f"s{n}", evaluation_fn=lambda: None, asset_selection=selection)
        for n, selection in enumerate(selections)
    ]

    wrapped = wrap(project(sensors=sensors))

    for selection, sensor in zip(selections, wrapped.sensors, strict=False):
        assert selected(wrapped, sensor.asset_selection) == selected(plain, selection), selection


def test_each_job_runs_the_steps_that_it_did_and_a_job_of_checks_no_more():
    selections = [*LEAVES, FromManifest().required_multi_asset_neighbors()]
    plain = project(jobs=[dg.define_asset_job(f"j{n}", s) for n, s in enumerate(selections)])

    wrapped = wrap(plain)

    for job in plain.jobs:
        before, after = (each.resolve_job_def(job.name) for each in (plain, wrapped))
        assets = before.asset_layer.selected_asset_keys
        added = {"drift_watch_badges"} if assets else set()
        assert after.asset_layer.selected_asset_keys == assets
        assert set(after.graph.node_names()) - added == set(before.graph.node_names())


def test_schedules_and_sensors_keep_their_kind_and_their_targets():
    job = dg.define_asset_job("everything", EVERY_KEY)

    @dg.asset_sensor(dg.AssetKey("raw"), job=job)
    def on_asset(): ...

    @dg.run_status_sensor(run_status=dg.DagsterRunStatus.SUCCESS, request_job=job)
    def on_status(): ...

    @dg.sensor(target=EVERY_KEY)
    def targeted(): ...

    @dg.schedule(cron_schedule="@daily", target=EVERY_KEY)
    def nightly(): ...

    raw = S.from_string('key:"raw"')
    sensors = [
        on_asset,
        on_status,
        targeted,
        dg.AutomationConditionSensorDefinition("first", target=EVERY_KEY - raw),
        dg.AutomationConditionSensorDefinition("second", target=EVERY_KEY - (S.all() - raw)),
    ]
    plain = project(jobs=[job], sensors=sensors, schedules=[nightly])

    wrapped = wrap(plain)

    dg.Definitions.validate_loadable(wrapped)
    assert [type(s) for s in wrapped.sensors[: len(sensors)]] == [type(s) for s in sensors]
    for name in ("everything", targeted.job_name, nightly.job_name):
        keys = (d.resolve_job_def(name).asset_layer.selected_asset_keys for d in (plain, wrapped))
        assert next(keys) == next(keys)
    assert (targeted.targets[0].job_def.selection, job.selection) == (EVERY_KEY, EVERY_KEY)


def test_a_partitioned_schedule_keeps_its_partitions():
    raw = dg.asset(name="raw", partitions_def=DAILY)(lambda: None)
    schedule = dg.build_schedule_from_partitioned_job(dg.define_asset_job("daily", EVERY_KEY))

    job = wrap(dg.Definitions([raw], schedules=[schedule])).resolve_job_def("daily")

    assert (job.partitions_def, job.asset_layer.selected_asset_keys) == (DAILY, {raw.key})


def test_a_profile_does_not_set_off_a_sensor_that_monitors_every_asset():
    monitored = []

    @dg.multi_asset_sensor(monitored_assets=EVERY_KEY, request_assets=EVERY_KEY)
    def on_any(context):
        monitored.extend(context.asset_keys)

    plain = project(sensors=[on_any])
    wrapped = wrap(plain)
    with (
        dg.DagsterInstance.ephemeral() as instance,
        dg.build_sensor_context(instance, definitions=wrapped) as context,
    ):
        wrapped.resolve_sensor_def("on_any").evaluate_tick(context)

    assert set(monitored) == selected(plain, EVERY_KEY)[0]
    assert selected(wrapped, wrapped.sensors[0].asset_selection) == selected(plain, EVERY_KEY)
