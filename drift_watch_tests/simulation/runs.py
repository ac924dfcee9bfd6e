"""Runs as Dagster records them. No job is executed: each run logs the events that it would."""

import inspect
import logging
import os
import threading
from contextlib import contextmanager
from uuid import UUID

import dagster as dg
from dagster._core import remote_origin as origins
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationPlanned,
)
from dagster._core.events import AssetMaterializationPlannedData, StepMaterializationData
from dagster._core.execution.plan.objects import StepFailureData, StepSuccessData
from dagster._utils.error import SerializableErrorInfo

Event = dg.DagsterEventType
_LOCATION = origins.RegisteredCodeLocationOrigin("simulated")  # only a run with one can be queued
_REPOSITORY = origins.RemoteRepositoryOrigin(_LOCATION, "__repository__")


def open_instance(folder):
    """An ephemeral instance, and its two SQLite databases."""
    instance = dg.DagsterInstance.ephemeral(str(folder), settings={"telemetry": {"enabled": False}})
    events, runs = instance.event_log_storage, instance.run_storage
    events._connect, runs.connect = _reusing(events._held_conn), _reusing(runs._held_conn)
    return instance, [each._held_conn.connection.driver_connection for each in (events, runs)]


def _reusing(held):
    """Dagster connects anew for each query, which takes longer than the query."""
    lock = threading.RLock()

    @contextmanager
    def connect():
        if threading.current_thread() is threading.main_thread():
            with lock, held.begin():
                yield held
        else:
            with lock, held.engine.begin() as connection:
                yield connection

    return connect


class Run:
    def __init__(self, instance, number, job, tags, assets=()):
        self.instance, self.step = instance, None
        record = dg.DagsterRun(
            job_name=job,
            run_id=str(UUID(int=number << 96)),
            tags=tags,
            remote_job_origin=origins.RemoteJobOrigin(_REPOSITORY, job),
            asset_selection=frozenset(map(dg.AssetKey, assets)) or None,
        )
        self.record = instance.run_storage.add_run(record)

    def log(self, kind, data=None, step=None):
        event = dg.DagsterEvent(
            kind.value,
            self.record.job_name,
            step_key=step or self.step,
            event_specific_data=data,
            pid=os.getpid(),
        )
        self.instance.report_dagster_event(event, self.record.run_id)

    def plan(self, assets, partition, checks):
        for name in assets:
            planned = AssetMaterializationPlannedData(dg.AssetKey(name), partition)
            self.log(Event.ASSET_MATERIALIZATION_PLANNED, planned, name)
        for key, step in checks.items():
            planned = AssetCheckEvaluationPlanned(asset_key=key.asset_key, check_name=key.name)
            self.log(Event.ASSET_CHECK_EVALUATION_PLANNED, planned, step)

    def start_step(self, name):
        self.step = name
        self.log(Event.STEP_START)

    def materialize(self, materialization):
        self.log(Event.ASSET_MATERIALIZATION, StepMaterializationData(materialization))

    def end_step(self):
        self.log(Event.STEP_SUCCESS, StepSuccessData(duration_ms=1.0))
        self.step = None

    def fail(self, error, ending=Event.RUN_FAILURE):
        if self.step:
            info = SerializableErrorInfo(str(error), [], type(error).__name__)
            self.log(Event.STEP_FAILURE, StepFailureData(error=info, user_failure_data=None))
        self.step = None
        self.log(ending)

    def call_ops(self, job, config):
        """Call each op's function, and skip an op whose input was not given, as Dagster does."""
        outputs, graph = {}, job.graph
        for node in graph.nodes_in_topological_order:
            inputs = {}
            wiring = graph.dependency_structure.input_to_upstream_outputs_for_node(node.name)
            for wanted, sources in wiring.items():
                keys = ((each.node_name, each.output_name) for each in sources)
                if given := [outputs[key] for key in keys if key in outputs]:
                    is_fan_in = graph.dependency_structure.has_fan_in_deps(wanted)
                    inputs[wanted.input_name] = given if is_fan_in else given[0]
            if len(inputs) < len(wiring):
                continue
            function = node.definition.compute_fn
            if function.has_config_arg():
                values = config.get("ops", {}).get(node.name, {}).get("config", {})
                inputs["config"] = function.get_config_arg().annotation(**values)
            self.start_step(node.name)
            result = function.decorated_fn(_OpContext(self), **inputs)
            for each in result if inspect.isgenerator(result) else [result]:
                output = each if isinstance(each, dg.Output) else dg.Output(each)
                outputs[node.name, output.output_name] = output.value
            self.end_step()

    def call_checks(self, op, keys):
        self.start_step(op.name)
        for result in op.compute_fn.decorated_fn(_OpContext(self, keys)):
            fields = ("asset_key", "check_name", "passed", "severity", "description", "metadata")
            evaluation = dg.AssetCheckEvaluation(**{f: getattr(result, f) for f in fields})
            self.log(Event.ASSET_CHECK_EVALUATION, evaluation)
        self.end_step()


class _OpContext(dg.OpExecutionContext):
    """The little that the product's ops use of their context."""

    instance = run = run_id = log_event = selected_asset_check_keys = location_name = None
    log = logging.getLogger(__name__)

    def __init__(self, run, checks=()):
        self.instance, self.run, self.run_id = run.instance, run.record, run.record.run_id
        self.log_event, self.selected_asset_check_keys = run.materialize, checks
