"""A check is planned when its run starts, which may be hours before it has a result."""

import time

import dagster as dg

from drift_watch.orchestration.compat.instance import latest_checks


def test_a_check_is_dated_by_its_result_and_not_by_the_start_of_its_run():
    began = []

    @dg.asset(check_specs=[dg.AssetCheckSpec("unique", asset="orders")])
    def orders():
        began.append(time.time())
        return dg.MaterializeResult(check_results=[dg.AssetCheckResult(passed=False)])

    with dg.DagsterInstance.ephemeral() as instance:
        dg.materialize([orders], instance=instance)
        [latest] = latest_checks(instance, orders.check_keys).values()

    assert latest.at >= began[0]
    assert not latest.result.passed
