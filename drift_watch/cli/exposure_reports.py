"""What `drift-watch exposure` prints."""

from collections.abc import Mapping
from typing import Any

from rich.text import Text
from rich.tree import Tree

from drift_watch.cli.output import console
from drift_watch.errors import printable
from drift_watch.incidents.incident import ModelVerdict, Trace

_STYLES = {"exposed": "bold red", "assumed": "yellow", "carries": "cyan", "clear": "green"}
_MOST_INDENTS = 12


def as_json(traces: Mapping[str, Trace], unreadable: Mapping[str, str]) -> dict[str, Any]:
    def model(found: ModelVerdict) -> dict[str, Any]:
        evidence = [quote.model_dump() for quote in found.quotes]
        return {
            "verdict": found.verdict,
            "evidence": evidence,
            "through": found.through,
            "reason": found.reason,
        }

    columns = {
        name: {
            "affected": trace.affected,
            "models": {n: model(v) for n, v in trace.verdicts.items()},
        }
        for name, trace in traces.items()
    }
    return {"columns": columns, "unreadable": dict(unreadable)}


def print_traces(traces: Mapping[str, Trace]) -> None:
    for name, trace in traces.items():
        spared = len(trace.verdicts) - len(trace.affected) + len(trace.spared_behind)
        root = Tree(
            Text(printable(f"{name}: {len(trace.affected)} affected, {spared} spared"), "bold")
        )
        branches: dict[str | None, tuple[Tree, int]] = {}
        pending = dict(trace.verdicts)
        while pending:  # each under the parent that it was reached through
            model = next(m for m, verdict in pending.items() if verdict.through not in pending)
            verdict = pending.pop(model)
            parent, depth = branches.get(verdict.through, (root, 0))
            branch = parent.add(_label(model, verdict))
            branches[model] = (branch, depth + 1) if depth < _MOST_INDENTS else (parent, depth)
        console().print(root)


def _label(model: str, verdict: ModelVerdict) -> Text:
    label = Text.assemble(
        (printable(model), "bold"), " ", (verdict.verdict, _STYLES[verdict.verdict])
    )
    if verdict.reason:
        label.append(printable(f": {verdict.reason}"))
    for quote in verdict.quotes[:3]:
        label.append("\n" + printable(f"{quote.use}, {quote.file}:{quote.line}: "), "dim")
        label.append(printable(quote.text))
    return label


def print_unreadable(unreadable: Mapping[str, str]) -> None:
    out = console()
    for model, reason in unreadable.items():
        out.print(printable(f"{model} is assumed exposed, because {reason}. {_mend(reason)}"))
    if not unreadable:
        out.print("Every model can be read. Name a TABLE.COLUMN to see what it reaches.")


def _mend(reason: str) -> str:
    if "unknown" in reason or "no input has" in reason:
        return "Add that table or column to --schema, or list the columns that it selects."
    if "parse" in reason:
        return "Check --dialect, and give SQL whose templates have been filled in."
    return "Write that part another way."
