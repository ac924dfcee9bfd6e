"""All that `drift-watch diff` has found out about a change, and whether it may be merged."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.records import Json
from drift_watch.core.wording import share
from drift_watch.lineage.graph import reachable
from drift_watch.lineage.impact.result import Figures
from drift_watch.reports.changes.contracts import ContractChange
from drift_watch.reports.changes.measuring import Measurement, share_of
from drift_watch.reports.changes.privacy import PersonalInEither
from drift_watch.reports.changes.reach import ChangeReach
from drift_watch.reports.changes.records import ModelChange

_PERCENTAGE = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?%?", re.ASCII)


class FailOn(NamedTuple):
    breaking: bool = False
    most_moved: float | None = None  # as a share

    @classmethod
    def parse(cls, conditions: Sequence[str]) -> "FailOn":
        words = [word.strip() for each in conditions for word in each.split(",")]
        limits = []
        for word in (word for word in words if word != "breaking"):
            if not (number := _PERCENTAGE.fullmatch(word)):
                raise DriftWatchError(
                    f"--fail-on takes `breaking` or a percentage such as 5%, and not {word!r}."
                )
            limits.append(float(number[1]) / 100)
        return cls("breaking" in words, min(limits, default=None))


@dataclass
class Outcome:
    reach: ChangeReach
    not_compared: Sequence[str] = ()  # the models of which the base has no version
    impact: Mapping[str, Measurement] | None = None
    contracts: Mapping[str, ContractChange] = field(default_factory=dict)
    failures: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.graph, self.changes = self.reach.what_if.graph, self.reach.changes
        self.personal = PersonalInEither(self.reach)

    @property
    def edited(self) -> dict[str, ModelChange]:
        return {name: change for name, change in self.changes.items() if change.how != "reached"}

    @cached_property
    def affected(self) -> list[str]:
        """The tables and models whose results can differ, upstream first."""
        return [name for name in self.changes if name in self.graph and self.has_rows(name)]

    @property
    def to_build(self) -> list[str]:
        """With those whose old SQL would fail on a new parent, and those that had no table."""
        base, head = self.reach.base, self.reach.head
        following = [n for n in self.reach.rewritten if self.changes.keys() & {*head[n].parents}]
        following += (n for n in base if n in head and base[n].table[-1:] != head[n].table[-1:])
        return self.graph.upstream_first({*self.affected, *following})

    @cached_property
    def reports(self) -> list[str]:
        """Those affected. Where a project declares none, its final models stand for them."""
        graph, affected = self.graph, [name for name in self.changes if name in self.graph]
        if any(node.is_report for node in graph):
            return [name for name in affected if graph[name].is_report]
        return [name for name in affected if not graph.dependants(name)]

    @property
    def withdrawn(self) -> list[str]:
        """The removed models that were reports, or had a contract."""
        base, graph = self.reach.base, self.graph
        removed = [name for name, change in self.changes.items() if change.how == "removed"]
        read = {parent for model in base.values() for parent in model.parents}
        has_reports = any(node.is_report for node in graph) or any(
            base[n].is_promised for n in removed
        )
        return [n for n in removed if base[n].is_promised or not (has_reports or n in read)]

    def has_rows(self, name: str) -> bool:
        """A dashboard or a metric has none of its own."""
        node, model = self.graph[name], self.reach.head[name]
        return not node.is_report or bool(model.definition.source != "" or model.definition.written)

    def figures_for(self, report: str) -> list[str]:
        """The models whose figures are the report's: itself, or those that it shows."""
        if self.has_rows(report):
            return [report]

        def shown_by(name: str) -> tuple[str, ...]:
            return () if self.has_rows(name) else self.changes[name].through

        shown = reachable([report], lambda name: filter(self.graph.__contains__, shown_by(name)))
        return self.graph.upstream_first(filter(self.has_rows, shown))

    def moves_of(self, report: str, model: str) -> dict[str | None, Figures]:
        """Of a metric, only the totals that it is computed from count."""
        moves = self.impact[model].moves if self.impact else {}
        if (columns := self.graph[report].measures.get(model)) is None:
            return moves
        wanted = {None, *map(str.casefold, columns)}
        return {name: each for name, each in moves.items() if (name and name.casefold()) in wanted}

    def failing(self, conditions: FailOn) -> Iterator[str]:
        """A sentence for each way in which it meets the conditions. Unknown is no pass."""
        for name, change in self.changes.items() if conditions.breaking else ():
            for each in change.breaks:
                yield f"{name} {each}."
        for name, contract in self.contracts.items() if conditions.breaking else ():
            if contract.is_breaking:
                yield f"The change breaks the contract of {name}."
            elif contract.has_failed:
                yield f"The contract of {name} was not checked, because {contract.not_checked}."
        for name in self.withdrawn if conditions != FailOn() else ():
            if self.reach.base[name].is_promised or conditions.most_moved is not None:
                yield f"{name} is removed, though it is a report or has a contract."
        for name, found in (self.impact or {}).items() if conditions.breaking else ():
            if found.fails:
                yield f"{name} cannot be built, because {found.not_measured}."
        for report in self.reports if conditions.most_moved is not None else ():
            yield from self._too_far(report, conditions.most_moved or 0)

    def _too_far(self, report: str, most: float) -> Iterator[str]:
        assert self.impact is not None, "the command has measured it"
        if self.changes[report].settings and not self.has_rows(report):
            yield f"{report} has a new definition, whose effect cannot be measured."
        for model in (m for m in self.figures_for(report) if m == report or m not in self.reports):
            name = report if model == report else f"{model}, which {report} shows,"
            if why := self.impact[model].not_measured:
                yield f"{name} was not measured, because {why}."
            if self.impact[model].withheld_move > most:
                yield f"{name} moves by more than {share(most)} in a personal column."
            for column in list(self.impact[model].spoilt)[:1]:
                yield f"{name} gets values in {column} that are infinite or not a number."
            for total, figures in list(self.moves_of(report, model).items())[:1]:
                if share_of(figures) > most and self.changes[model].how != "added":
                    what = total or "row count"
                    yield f"{name} moves by more than {share(most)} in its {what}."

    def as_json(self) -> Json:
        def details(name: str, change: ModelChange) -> Json:
            return {
                "how": change.how,
                **change.diff.model_dump(),
                "reordered": change.is_reordered,
                "renamed": change.is_renamed,
                "settings": change.settings,
                "through": change.through,
                "assumed": change.assumed,
                "blocked_by": change.blocked_by,
                "owners": self.graph[name].owners if name in self.graph else (),
                "evidence": [quote.as_json() for quote in change.quotes],
            }

        broken = {
            name: [{each.kind: each.what, "sure": each.is_sure} for each in change.breaks]
            for name, change in self.changes.items()
            if change.breaks
        }
        impact = {name: each.as_json() for name, each in (self.impact or {}).items()}
        return {
            "edited": {name: change.diff.model_dump() for name, change in self.edited.items()},
            "affected": self.affected,
            "reports": [{"name": n, "owners": self.graph[n].owners} for n in self.reports],
            **({} if self.impact is None else {"impact": impact}),
            "broken": broken,
            "contracts": {name: each.as_json() for name, each in self.contracts.items()},
            "models": {name: details(name, change) for name, change in self.changes.items()},
            "rewritten": self.reach.rewritten,
            "not_compared": self.not_compared,
            "failures": self.failures,
        }
