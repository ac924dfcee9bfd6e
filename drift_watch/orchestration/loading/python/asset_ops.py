"""The ops that build an asset, and what each of them is given."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import dagster as dg

from drift_watch.lineage.code import OpOutput
from drift_watch.lineage.flows import NotUnderstoodError
from drift_watch.lineage.graph import NO_SOURCE
from drift_watch.orchestration.compat import AssetNode
from drift_watch.orchestration.compat.definitions import function_of, inputs_of, wiring_of
from drift_watch.orchestration.loading.declared import name_of
from drift_watch.orchestration.loading.python.functions import module_text

_Argument = str | OpOutput | list[str | OpOutput]


@dataclass
class WiredOp:
    definition: dg.OpDefinition
    function: Any  # mypy takes a field that is a function for a method
    inputs: dict[str, _Argument]


def ops_of(node: AssetNode) -> tuple[list[WiredOp], OpOutput]:
    """In the order in which they run, and the output that is the asset."""
    step, ops = node.assets_def, list[WiredOp]()
    parents = {name: name_of(key) for name, key in inputs_of(step).items()}
    outputs = _flattened(step.node_def, parents, ops)
    return ops, outputs[step.get_output_name_for_asset_key(node.key)]


def parents_given(op: WiredOp) -> Iterator[tuple[str, str]]:
    """Each parameter that holds an asset, with that asset's name."""
    for parameter, given in op.inputs.items():
        each = given if isinstance(given, list) else [given]
        yield from ((parameter, one) for one in each if isinstance(one, str))


def _flattened(
    definition: Any, given: Mapping[str, _Argument], ops: list[WiredOp]
) -> dict[str, OpOutput]:
    """Add the ops of an op or a graph, and return its outputs."""
    if isinstance(definition, dg.OpDefinition):
        ops.append(_wired(definition, given))
        return {name: OpOutput(len(ops) - 1, name) for name in definition.output_dict}
    outputs: dict[str, dict[str, OpOutput]] = {}
    for name, inner, wires in wiring_of(definition):
        inputs: dict[str, _Argument] = {}
        for parameter, (sources, is_list) in wires.items():
            found = [outputs[node][port] if node else given.get(port) for node, port in sources]
            parts = [each for each in found if isinstance(each, str | OpOutput)]
            if len(parts) == len(found):
                inputs[parameter] = parts if is_list else parts[0]
        outputs[name] = _flattened(inner, inputs, ops)
    return {
        each.graph_output_name: outputs[each.mapped_node_name][each.mapped_node_output_name]
        for each in definition.output_mappings
    }


def _wired(op: dg.OpDefinition, given: Mapping[str, _Argument]) -> WiredOp:
    function = function_of(op)
    if inspect.isfunction(function) and hasattr(function, "__wrapped__"):
        raise NotUnderstoodError(
            "it has a decorator, which may change what it does", NO_SOURCE.mend
        )
    if not (inspect.isfunction(function) and module_text(function)):
        raise NotUnderstoodError(NO_SOURCE.reason, NO_SOURCE.mend)
    if any(output.is_dynamic for output in op.output_defs):
        raise NotUnderstoodError(f"its op {op.name} has dynamic outputs", NO_SOURCE.mend)
    parameters = inspect.signature(function).parameters
    if unwired := (op.ins.keys() & parameters.keys()) - given.keys():
        reason = f"the input {min(unwired)} of its op {op.name} comes from outside the graph"
        raise NotUnderstoodError(reason, NO_SOURCE.mend)
    return WiredOp(op, function, {n: source for n, source in given.items() if n in parameters})
