"""The user's automation conditions and run status sensors do what they did before wrapping."""

import inspect

import dagster as dg
import pytest
from dagster import AutomationCondition as C
from dagster._core.definitions.assets.definition.cacheable_assets_definition import (
    CacheableAssetsDefinition,
)
from dagster_shared.serdes import deserialize_value, serialize_value

from drift_watch import DriftWatchConfig, with_drift_watch
from drift_watch.orchestration.runs import ALERTS_JOB, BATCH_TAG, OUR_JOBS, REBUILD_TAG

pytestmark = pytest.mark.filterwarnings(
    "ignore::dagster.BetaWarning", "ignore::dagster.PreviewWarning"
)

RAW = dg.AssetKey("raw")
DRIFT = dg.AssetCheckKey(RAW, "drift_watch_drift")
ALL_PASSED, ANY_FAILED = C.all_checks_match(C.check_passed()), C.any_checks_match(C.check_failed())


def wrap(definitions):
    return with_drift_watch(definitions, DriftWatchConfig(watch="raw"))


def asset(name, condition=None, deps=(RAW,), **more):
    return dg.asset(name=name, deps=deps, automation_condition=condition, **more)(lambda: None)


def project(*assets, **more):
    raw = asset("raw", deps=(), check_specs=[dg.AssetCheckSpec("theirs", asset=RAW)])
    return dg.Definitions([raw, *assets], **more)


def report(instance, key, passed):
    instance.report_runless_asset_event(
        dg.AssetCheckEvaluation(asset_key=key.asset_key, check_name=key.name, passed=passed)
    )


def decide(definitions, instance, cursor=None):
    result = dg.evaluate_automation_conditions(definitions, instance, cursor=cursor)
    return {r.key.to_user_string() for r in result.results if r.true_subset.size}, result.cursor


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}}) as ephemeral:
        yield ephemeral


def test_conditions_on_all_checks_decide_as_before_while_every_badge_fails(instance):
    after_raw = C.all_deps_match(ALL_PASSED)
    check = dg.asset_check(
        asset=RAW,
        name="later",
        automation_condition=~C.any_deps_match(C.any_checks_match(C.check_failed())),
    )(lambda: None)
    plain = project(
        asset("own", ALL_PASSED),
        asset("alarm", C.any_deps_match(ANY_FAILED) | ANY_FAILED),
        asset("nested", C.all_deps_match(after_raw.newly_true()), deps=["own"]),
        asset("since", after_raw.since(C.any_deps_match(ANY_FAILED))),
        asset("allowed", C.all_deps_match(ALL_PASSED.allow(dg.AssetSelection.all_asset_checks()))),
        asset("named", C.asset_matches(RAW, ALL_PASSED), deps=()),
        asset_checks=[check],
        schedules=[
            dg.ScheduleDefinition("s", cron_schedule="@daily", target=asset("target", after_raw))
        ],
    )
    wrapped = wrap(plain)
    for key in wrapped.resolve_asset_graph().asset_check_keys:
        report(instance, key, passed=not key.name.startswith("drift_watch"))

    expected = {"own", "nested", "since", "allowed", "named", "target", "raw:later"}
    assert decide(plain, instance)[0] == expected
    assert decide(wrapped, instance)[0] == expected

    report(instance, dg.AssetCheckKey(RAW, "theirs"), passed=False)
    assert decide(wrapped, instance)[0] == decide(plain, instance)[0] == {"own", "alarm"}
    for node in wrapped.resolve_asset_graph().asset_nodes:  # as it is sent to the daemon
        assert deserialize_value(serialize_value([node.automation_condition])) == [
            node.automation_condition
        ]


def test_a_condition_that_is_evaluated_for_an_upstream_asset_ignores_its_badges(instance):
    plain = project(
        asset("middle", C.any_downstream_conditions()), asset("last", ALL_PASSED, deps=["middle"])
    )
    assert decide(wrap(plain), instance)[0] == decide(plain, instance)[0] == {"middle", "last"}


def test_a_condition_ignores_the_badges_that_another_code_location_adds(instance):
    reader = asset("reader", C.any_deps_match(ANY_FAILED), deps=["elsewhere"])
    [wrapped] = (a for a in wrap(project(reader)).assets if getattr(a, "keys", 0) == reader.keys)
    other = dg.Definitions([asset("elsewhere", deps=())])
    other = with_drift_watch(other, DriftWatchConfig(watch="elsewhere"))
    report(instance, dg.AssetCheckKey(dg.AssetKey("elsewhere"), DRIFT.name), passed=False)

    for each, requested in ((reader, {"reader"}), (wrapped, set())):
        assert decide(dg.Definitions.merge(other, dg.Definitions([each])), instance)[0] == requested


def test_a_condition_of_a_cacheable_asset_ignores_the_badges(instance):
    class Cacheable(CacheableAssetsDefinition):
        def compute_cacheable_data(self):
            return []

        def build_definitions(self, data):
            return [asset("alarm", C.any_deps_match(ANY_FAILED))]

    wrapped = wrap(project(Cacheable("theirs")))
    report(instance, DRIFT, passed=False)
    assert decide(wrapped, instance)[0] == set()

    report(instance, dg.AssetCheckKey(RAW, "theirs"), passed=False)
    assert decide(wrapped, instance)[0] == {"alarm"}


def test_a_cursor_from_before_wrapping_goes_on(instance):
    plain = project(asset("once", C.all_deps_match(ALL_PASSED).newly_true()))
    report(instance, dg.AssetCheckKey(RAW, "theirs"), passed=True)
    requested, cursor = decide(plain, instance)
    assert requested == {"once"}

    assert decide(wrap(plain), instance, cursor)[0] == set()
    assert decide(wrap(plain), instance)[0] == {"once"}


def test_conditions_that_see_no_badge_or_ask_for_one_are_left_alone():
    class Custom(C):
        def evaluate(self, context): ...

    on_drift = ANY_FAILED.allow(dg.AssetSelection.checks(DRIFT))
    plain = project(
        asset("eager", C.eager() & C.all_deps_blocking_checks_passed()),
        asset("custom", Custom() | C.missing()),
        asset("cron", C.on_cron("@daily")),
        asset("unrelated", ALL_PASSED, deps=()),
        asset("asks", C.any_deps_match(on_drift)),
    )
    assert all(a is b for a, b in zip(plain.assets, wrap(plain).assets, strict=False))


@pytest.mark.skipif(
    "automation_condition" not in inspect.signature(dg.define_asset_job).parameters,
    reason="This version of Dagster has no conditions on jobs.",
)
def test_a_jobs_condition_ignores_the_badges():
    condition = C.all_job_root_assets_match(ALL_PASSED)
    job = dg.define_asset_job("nightly", [RAW], automation_condition=condition)
    schedules = [dg.ScheduleDefinition(job=job, cron_schedule="@daily")]

    wrapped = wrap(project(jobs=[job], schedules=schedules)).resolve_job_def("nightly")

    assert wrapped.automation_condition.operand.ignore_selection == dg.AssetSelection.checks(DRIFT)


class Pager(dg.ConfigurableResource):
    team: str = "data"


def finish(instance, job, status="SUCCESS", tags=None):
    run = instance.add_run(dg.DagsterRun(job, tags=tags))
    instance.report_dagster_event(dg.DagsterEvent(f"PIPELINE_{status}", job), run.run_id)


def ticker(definitions, instance, name):
    repository, cursor = definitions.get_repository_def(), None

    def tick():
        nonlocal cursor
        sensor = repository.get_sensor_def(name)
        resources = {key: Pager() for key in sensor.required_resource_keys}
        with dg.build_sensor_context(
            instance, cursor, None, repository, name, resources
        ) as context:
            context._repository_name = None  # as that of these runs, which no daemon launched
            result = sensor.evaluate_tick(context)
        cursor = result.cursor
        return result

    tick()
    return tick


@pytest.mark.parametrize("everywhere", [False, True])
def test_a_sensor_on_every_success_requests_runs_only_after_theirs(instance, everywhere):
    @dg.job
    def export():
        dg.op(name="send", required_resource_keys={"pager"})(lambda: None)()

    @dg.run_status_sensor(
        run_status=dg.DagsterRunStatus.SUCCESS,
        request_job=export,
        monitor_all_code_locations=everywhere,
    )
    def after(run, pager: Pager):
        return dg.SensorResult([dg.RunRequest(f"{pager.team} {run.dagster_run.job_name}")])

    wrapped = wrap(project(jobs=[export], sensors=[after], resources={"pager": Pager()}))
    tick = ticker(wrapped, instance, "after")
    # The job that sends alerts comes with its sensor, and only if there are routes.
    assert {job.name for job in wrapped.jobs} - {"export"} == OUR_JOBS - {ALERTS_JOB}
    for job in OUR_JOBS:
        finish(instance, job)
    finish(instance, "__ASSET_JOB", tags={BATCH_TAG: "a rerun of checks"})
    finish(instance, "drift_watch_job_of_theirs")
    finish(instance, "__ASSET_JOB", tags={BATCH_TAG: "1", REBUILD_TAG: "held"})
    finish(instance, "drift_watch_profile")

    assert [[request.run_key for request in tick().run_requests] for _ in range(3)] == [
        ["data drift_watch_job_of_theirs"],
        ["data __ASSET_JOB"],
        [],
    ]


def test_a_failure_sensor_hears_of_a_job_of_ours_only_if_it_names_it(instance):
    heard = []
    triage = dg.define_asset_job("drift_watch_triage")
    sensors = [
        dg.run_failure_sensor(name="any")(lambda c: heard.append(c.dagster_run.job_name)),
        dg.run_status_sensor(dg.DagsterRunStatus.FAILURE, "bare")(lambda: heard.append("bare")),
        dg.run_failure_sensor(name="ours", monitored_jobs=[triage])(lambda _: heard.append("ours")),
    ]
    wrapped = wrap(project(sensors=sensors))
    ticks = [ticker(wrapped, instance, sensor.name) for sensor in sensors]
    finish(instance, "drift_watch_triage", "FAILURE")
    finish(instance, "nightly", "FAILURE")

    reactions = [reaction for tick in ticks for reaction in tick().dagster_run_reactions]

    assert heard == ["nightly", "bare", "ours"]
    assert [r.dagster_run.job_name for r in reactions] == ["nightly", "nightly", triage.name]
