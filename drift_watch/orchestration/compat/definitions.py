"""Load, read and build Dagster's definitions where it has no public way to."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import dagster as dg
from dagster._core.code_pointer import load_python_file, load_python_module
from dagster._core.definitions import definitions_load_context as loading
from dagster._core.definitions.unresolved_asset_job_definition import UnresolvedAssetJobDefinition
from dagster.components.definitions import LazyDefinitions
from dagster_shared.check import CheckError

from drift_watch.orchestration.compat import AssetGraph, AssetNode

SELECTION_ERRORS = (dg.DagsterError, CheckError, NotImplementedError)  # from resolving one
# What feeds an input: each node and its output, or "" and the graph's input; and if it is a list.
Wires = tuple[list[tuple[str, str]], bool]


def definitions_in(
    place: str, working_directory: Path
) -> tuple[Path, dict[str, dg.Definitions | Callable[[], dg.Definitions]]]:
    """Import a file or a module as Dagster does. Returns its file, and its definitions by name."""
    context = loading.DefinitionsLoadContext(loading.DefinitionsLoadType.INITIALIZATION)
    loading.DefinitionsLoadContext.set(context)
    load = load_python_file if place.endswith(".py") else load_python_module
    members = vars(load(place, str(working_directory)))
    found = {n: v for n, v in members.items() if isinstance(v, dg.Definitions | LazyDefinitions)}
    return Path(members["__file__"]).resolve(), {**found}


def changed_on_load(lazy: object, change: Callable[[dg.Definitions], dg.Definitions]) -> Any:
    """A `@definitions` function that changes what that one gives. None if that is not one."""
    if not isinstance(lazy, LazyDefinitions):
        return None
    return LazyDefinitions(
        load_fn=lambda *context: change(lazy(*context)), has_context_arg=lazy.has_context_arg
    )


def asset_graph(definitions: dg.Definitions) -> AssetGraph:
    """The resolved graph of assets and checks, which Dagster caches."""
    return definitions.resolve_asset_graph()


def function_of(op: object) -> Any:
    """The user's function behind an op. None for a graph, or an op made without a decorator."""
    return getattr(getattr(op, "compute_fn", None), "decorated_fn", None)


def functions_of(step: dg.AssetsDefinition) -> list[Any]:
    """The function of each op in a step, which may be a graph."""
    return [function_of(op) for op in step.node_def.iterate_op_defs()]


def inputs_of(step: dg.AssetsDefinition) -> Mapping[str, dg.AssetKey]:
    """The assets that a step reads, by input name."""
    return step.keys_by_input_name


def wiring_of(graph: dg.GraphDefinition) -> Iterator[tuple[str, Any, dict[str, Wires]]]:
    """Each node of a graph, after those that feed it: its name, its definition and its inputs."""
    for node in graph.nodes_in_topological_order:
        wires: dict[str, Wires] = {}
        for port in node.inputs():
            name, structure = port.input_name, graph.dependency_structure
            sources: list[Any] = [None]
            if is_list := structure.has_fan_in_deps(port):
                sources = list(structure.get_fan_in_deps(port))
            elif structure.has_direct_dep(port):
                sources = [structure.get_direct_dep(port)]
            found = []
            for place, source in enumerate(sources):
                if hasattr(source, "output_def"):
                    found.append((source.node_name, source.output_name))
                elif is_list:
                    mapping = node.container_mapped_fan_in_input(name, place)
                    found.append(("", mapping.graph_input_name))
                elif node.container_maps_input(name):
                    found.append(("", node.container_mapped_input(name).graph_input_name))
            wires |= {name: (found, is_list)} if found else {}
        yield node.name, node.definition, wires


def output_type(node: AssetNode) -> dg.DagsterType:
    """The type of the output that gives a materializable asset."""
    step = node.assets_def
    return step.node_def.output_def_named(step.get_output_name_for_asset_key(node.key)).dagster_type


def maker_of(resource: Any) -> object:
    """The class or the function whose code gives a resource definition its value."""
    if kind := getattr(resource, "configurable_resource_cls", None):
        return kind
    function = resource and resource.resource_fn
    is_hardcoded = ".hardcoded_" in getattr(function, "__qualname__", "")
    return type(function(None)) if is_hardcoded else function


def configured_values(resource: dg.ResourceDefinition) -> Mapping[str, object]:
    """The config that `.configured(...)` gave a resource."""
    schema = resource.config_schema
    resolved = schema.resolve_config({}).value if hasattr(schema, "resolve_config") else None
    return dict((resolved or {}).get("config", {}))


def is_dagster_maintained(resource: object) -> bool:
    """Whether a resource says that it comes from one of Dagster's own libraries."""
    return getattr(resource, "_is_dagster_maintained", bool)()


def scheduled_assets(schedule: Any, graph: AssetGraph) -> Iterable[dg.AssetKey]:
    """The assets that a schedule's job builds."""
    is_resolved = isinstance(schedule, dg.ScheduleDefinition)
    job = schedule.target.resolvable_to_job if is_resolved else schedule.job
    if isinstance(job, UnresolvedAssetJobDefinition):
        return job.selection.resolve(graph, allow_missing=True)
    return assets_of_job(job) if isinstance(job, dg.JobDefinition) else ()


def assets_of_job(job: dg.JobDefinition) -> Iterable[dg.AssetKey]:
    """The assets that a job builds. In a run, only those that the run selected."""
    return job.asset_layer.executable_asset_keys


def request_makers(sensor: object) -> tuple[list[object], list[object]]:
    """The attributes that hold a sensor's or a schedule's code, and those that give no run config.

    Each kind keeps the user's function in its own way. One that starts no runs gives nothing.
    """
    if not any(getattr(sensor, name, None) for name in ("target", "targets", "asset_selection")):
        return [], []
    attributes = vars(sensor)
    makers = [getattr(value, "decorated_fn", value) for value in attributes.values()]
    return makers, [attributes.get("_should_execute"), attributes.get("_tags_fn")]


def checks_from_op(op: dg.OpDefinition, **arguments: Any) -> dg.AssetChecksDefinition:
    """A step of checks that runs this op. The arguments are those of `AssetsDefinition`."""
    step: dg.AssetChecksDefinition = dg.AssetChecksDefinition.create(node_def=op, **arguments)
    return step


def dbt_invocation(events: object) -> Any:
    """The invocation behind dagster-dbt's stream of events. None for any other iterable."""
    return getattr(events, "_dbt_cli_invocation", None)
