"""What `drift-watch exposure` prints."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.text import Text
from rich.tree import Tree

from drift_watch.cli.output import console
from drift_watch.core.errors import printable
from drift_watch.core.wording import plural
from drift_watch.incidents.facts import ModelVerdict, Trace
from drift_watch.lineage.graph import LineageGraph, LineageNode
from drift_watch.lineage.logic import Unreadable

_STYLES = {"exposed": "bold red", "assumed": "yellow", "carries": "cyan", "clear": "green"}
_MOST_INDENTS = 12


def as_json(
    graph: LineageGraph, traces: Mapping[str, Trace], unreadable: Mapping[str, Unreadable]
) -> dict[str, Any]:
    def model(found: ModelVerdict) -> dict[str, Any]:
        fields = ("through", "reason", "rests_on", "after_effects")
        head = {"verdict": found.verdict, "evidence": [quote.as_json() for quote in found.quotes]}
        return head | {field: getattr(found, field) for field in fields}

    columns = {
        name: {
            "affected": trace.affected,
            "reports": {n: list(graph[n].owners) for n in trace.affected if graph[n].is_report},
            "models": {n: model(v) for n, v in trace.verdicts.items()},
        }
        for name, trace in traces.items()
    }
    return {"columns": columns, "unreadable": {n: why.reason for n, why in unreadable.items()}}


def print_traces(graph: LineageGraph, traces: Mapping[str, Trace]) -> None:
    for name, trace in traces.items():
        unaffected = len(trace.verdicts) - len(trace.affected) + len(trace.unreached)
        title = f"{name}: {len(trace.affected)} affected, {unaffected} unaffected"
        root = Tree(Text(printable(title), "bold"))
        branches: dict[str | None, tuple[Tree, int]] = {}
        for model in graph.upstream_first(trace.verdicts):  # each under what it came through
            verdict = trace.verdicts[model]
            parent, depth = branches.get(verdict.through, (root, 0))
            branch = parent.add(_label(graph[model], verdict))
            branches[model] = (branch, depth + 1) if depth < _MOST_INDENTS else (parent, depth)
        console().print(root)


def _label(model: LineageNode, verdict: ModelVerdict) -> Text:
    style = _STYLES[verdict.verdict]
    label = Text.assemble((printable(model.name), "bold"), " ", (verdict.verdict, style))
    if verdict.reason:
        label.append(printable(f": {verdict.reason}"))
    if model.is_report and verdict.verdict != "clear":
        owners = f" of {', '.join(model.owners)}" if model.owners else ""
        label.append(printable(f" (a report{owners})"), "magenta")
    if verdict.caveat:
        label.append(printable(f"\n{verdict.caveat}"), "yellow")
    for quote in verdict.quotes[:3]:
        label.append("\n" + printable(f"{quote.use}, {quote.place}: "), "dim")
        label.append(printable(quote.text))
    for effect in verdict.after_effects:
        label.append(f"\n{effect}", "dim")
    return label


def print_declarations(advice: Mapping[str, list[str]]) -> None:
    for model, lines in advice.items():
        if lines:
            console().print(Text.assemble("\n", (printable(model), "bold"), " is assumed exposed."))
            _print_to_paste(lines)


def _print_to_paste(lines: list[str]) -> None:
    for line in lines:
        console().print(Text(printable(f"  {line}")), soft_wrap=True)


def print_unreadable(
    graph: LineageGraph,
    models: Sequence[str],
    unreadable: Mapping[str, Unreadable],
    advice: Mapping[str, list[str]],
) -> None:
    out = console()
    for model, why in unreadable.items():
        because = printable(f" is assumed exposed, because {why.reason}.")
        out.print(Text.assemble((printable(model), "bold"), because))
        out.print(printable(f"  {why.mend}"), style="dim")
        _print_to_paste(advice.get(model, []))
    if apart := [name for name in models if not graph[name].parents and name not in unreadable]:
        out.print(printable(f"No known table is read by {', '.join(apart)}."))
    readable = f"{len(models) - len(unreadable)} of {plural(len(models), 'model')} can be read."
    out.print(f"{readable} Name a TABLE.COLUMN to see what it reaches.")
