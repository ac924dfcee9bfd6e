"""All that drift-watch uses of Dagster's private API. pyproject.toml bounds its version."""

from dagster._core.code_pointer import load_python_file, load_python_module
from dagster._core.decorator_utils import get_type_hints
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)
from dagster._core.definitions.assets.definition.cacheable_assets_definition import (
    CacheableAssetsDefinition,
    WrappedCacheableAssetsDefinition,
)
from dagster._core.definitions.assets.graph.asset_graph import AssetGraph, AssetNode
from dagster._core.definitions.declarative_automation.operators import (
    AnyDownstreamConditionsCondition,
)
from dagster._core.definitions.declarative_automation.operators.check_operators import (
    ChecksAutomationCondition,
)
from dagster._core.definitions.declarative_automation.operators.dep_operators import (
    DepsAutomationCondition,
    EntityMatchesCondition,
)
from dagster._core.definitions.decorators.op_decorator import DecoratedOpFunction
from dagster._core.definitions.definitions_load_context import (
    DefinitionsLoadContext,
    DefinitionsLoadType,
)
from dagster._core.definitions.partitions.partitioned_schedule import (
    UnresolvedPartitionedAssetScheduleDefinition,
)
from dagster._core.definitions.resource_annotation import get_resource_args
from dagster._core.definitions.run_request import DagsterRunReaction
from dagster._core.definitions.sensor_definition import get_context_param_name
from dagster._core.definitions.target import AutomationTarget
from dagster._core.definitions.unresolved_asset_job_definition import UnresolvedAssetJobDefinition
from dagster._core.definitions.utils import dedupe_object_refs
from dagster._core.execution.backfill import BulkActionStatus
from dagster._core.launcher import WorkerStatus
from dagster._core.storage.runs import InMemoryRunStorage, SqliteRunStorage
from dagster._core.storage.tags import GRPC_INFO_TAG, PARTITION_NAME_TAG
from dagster._time import dst_safe_strftime
from dagster._utils.schedules import (
    cron_string_iterator,
    is_valid_cron_schedule,
    reverse_cron_string_iterator,
)
from dagster._utils.warnings import disable_dagster_warnings
from dagster_shared.check import CheckError
from dagster_shared.record import as_dict, replace

__all__ = [
    "GRPC_INFO_TAG",
    "PARTITION_NAME_TAG",
    "AnyDownstreamConditionsCondition",
    "AssetCheckEvaluationTargetMaterializationData",
    "AssetGraph",
    "AssetNode",
    "AutomationTarget",
    "BulkActionStatus",
    "CacheableAssetsDefinition",
    "CheckError",
    "ChecksAutomationCondition",
    "DagsterRunReaction",
    "DecoratedOpFunction",
    "DefinitionsLoadContext",
    "DefinitionsLoadType",
    "DepsAutomationCondition",
    "EntityMatchesCondition",
    "InMemoryRunStorage",
    "SqliteRunStorage",
    "UnresolvedAssetJobDefinition",
    "UnresolvedPartitionedAssetScheduleDefinition",
    "WorkerStatus",
    "WrappedCacheableAssetsDefinition",
    "as_dict",
    "cron_string_iterator",
    "dedupe_object_refs",
    "disable_dagster_warnings",
    "dst_safe_strftime",
    "get_context_param_name",
    "get_resource_args",
    "get_type_hints",
    "is_valid_cron_schedule",
    "load_python_file",
    "load_python_module",
    "replace",
    "reverse_cron_string_iterator",
]
