"""Dagster's backfill daemon, one iteration at a time, over definitions that are in this process."""

import logging
import time
from contextlib import contextmanager

import dagster as dg
from dagster._core.execution.backfill import BulkActionStatus, PartitionBackfill
from dagster._core.remote_origin import InProcessCodeLocationOrigin
from dagster._core.test_utils import (
    InProcessTestWorkspaceLoadTarget,
    create_test_daemon_workspace_context,
)
from dagster._core.types.loadable_target_origin import LoadableTargetOrigin
from dagster._daemon.backfill import execute_backfill_iteration

LOADED = {}
_SETTINGS = """
telemetry: {enabled: false}
run_retries: {enabled: true, max_retries: 2}
compute_logs: {module: dagster._core.storage.noop_compute_log_manager, class: NoOpComputeLogManager}
run_coordinator: {module: dagster._core.run_coordinator, class: DefaultRunCoordinator}
run_launcher:
  module: dagster._core.launcher.sync_in_memory_run_launcher
  class: SyncInMemoryRunLauncher
"""


def launching_instance(folder):
    """One that does each run as it is launched."""
    (folder / "dagster.yaml").write_text(_SETTINGS)
    return dg.DagsterInstance.from_config(str(folder))


class Backfill:
    def __init__(self, instance, workspace):
        self._instance, self._workspace = instance, workspace

    def run(self):
        """Its status once it has ended, or once the daemon has had every chance to end it."""
        for _ in range(8):
            if self._instance.get_backfill("days").status != BulkActionStatus.REQUESTED:
                break
            assert not any(execute_backfill_iteration(self._workspace, logging.getLogger()))
        return self._instance.get_backfill("days").status.value

    def failed(self):
        graph = self._workspace.create_request_context().asset_graph
        data = self._instance.get_backfill("days").get_asset_backfill_data(graph)
        failed = data.failed_and_downstream_subset.iterate_asset_partitions()
        return {(each.asset_key.to_user_string(), each.partition_key) for each in failed}


@contextmanager
def backfilling(project, names, partitions):
    file = project.folder / "location.py"
    in_process = dg.Definitions(executor=dg.in_process_executor)
    LOADED[str(file)] = dg.Definitions.merge(project.definitions, in_process)
    file.write_text(f"from {__name__} import LOADED\ndefs = LOADED.pop(__file__)\n")
    origin = LoadableTargetOrigin(python_file=str(file), attribute="defs")
    target = InProcessTestWorkspaceLoadTarget(InProcessCodeLocationOrigin(origin))
    with create_test_daemon_workspace_context(target, project.instance) as workspace:
        backfill = PartitionBackfill.from_asset_partitions(
            backfill_id="days",
            asset_graph=workspace.create_request_context().asset_graph,
            partition_names=partitions,
            asset_selection=list(map(dg.AssetKey, names)),
            backfill_timestamp=time.time(),
            tags={},
            dynamic_partitions_store=project.instance,
            all_partitions=False,
            title=None,
            description=None,
            run_config=None,
        )
        project.instance.add_backfill(backfill)
        yield Backfill(project.instance, workspace)
