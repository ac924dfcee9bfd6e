"""The lineage that a triage walks. A node need not be a Dagster asset."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from drift_watch.lineage.catalog import WarehouseCatalog
from drift_watch.lineage.code import Code
from drift_watch.lineage.logic import TimeReach, Unreadable

NO_SOURCE = Unreadable("it has no source", "Declare the columns that it uses.")


def given(code: Code | Unreadable) -> Callable[[], Code | Unreadable]:
    return lambda: code


@dataclass(frozen=True)
class LineageNode:
    name: str
    parents: tuple[str, ...] = ()
    table: tuple[str, ...] = ()  # its qualified name in SQL
    code: Callable[[], Code | Unreadable] = lambda: NO_SOURCE  # read only if a walk gets here
    aliases: tuple[str, ...] = ()  # other names that a person may call it by
    columns: tuple[str, ...] | None = None
    types: Mapping[str, str] = field(default_factory=dict)  # by column, in lower case
    meanings: Mapping[str, str] = field(default_factory=dict)
    owners: tuple[str, ...] = ()
    spans: Mapping[str, TimeReach] = field(default_factory=dict)
    is_whole: bool = False  # it holds just what its query gives, as a view or a full refresh does
    keeps_history: bool = False  # a build leaves earlier rows as they are, drifted or not
    is_snapshot: bool = False  # and those rows cannot be made again
    # For an incremental model: from the SQL of one of its runs, that of a full refresh.
    in_full: Callable[[str], str | Unreadable] | None = None
    is_report: bool = False
    is_live: bool = False  # a view, dashboard or metric: it shows whatever its parents hold
    is_external: bool = False  # built by something that may not tell us
    infers_parents: bool = False  # from the names in its SQL, as nobody has declared them

    def meaning_of(self, column: str) -> str | None:
        wanted = column.casefold()
        return next((text for c, text in self.meanings.items() if c.casefold() == wanted), None)


class LineageGraph:
    def __init__(
        self, nodes: Iterable[LineageNode], catalog: WarehouseCatalog | None = None
    ) -> None:
        self.catalog = catalog or WarehouseCatalog()
        self._nodes = {node.name: node for node in nodes}
        self._dependants: dict[str, list[str]] = {name: [] for name in self._nodes}
        for name in sorted(self._nodes):
            for parent in self._nodes[name].parents:
                self._dependants[parent].append(name)
        sorter = TopologicalSorter({name: self[name].parents for name in sorted(self._nodes)})
        self._rank = {name: rank for rank, name in enumerate(sorter.static_order())}

    def __getitem__(self, name: str) -> LineageNode:
        return self._nodes[name]

    def __iter__(self) -> Iterator[LineageNode]:
        return iter(self._nodes.values())

    def __contains__(self, name: object) -> bool:
        return name in self._nodes

    def dependants(self, name: str) -> list[str]:
        return self._dependants.get(name, [])

    def upstream_first(self, names: Iterable[str]) -> list[str]:
        return sorted(set(names), key=lambda name: (self._rank.get(name, -1), name))

    def descendants(self, *names: str) -> set[str]:
        return _closure(names, self.dependants)

    def ancestors(self, *names: str, unless: Container[str] = ()) -> set[str]:
        """What lies behind a node in `unless` is left out."""
        return _closure(names, lambda name: () if name in unless else self[name].parents)

    def depth_below(self, names: Iterable[str]) -> int:
        """The most steps on any path down from one of `names`."""
        depth: dict[str, int] = {}
        for name in reversed(self._rank):
            depth[name] = max((depth[child] + 1 for child in self.dependants(name)), default=0)
        return max((depth[name] for name in names), default=0)


def _closure(names: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    found: set[str] = set()
    frontier = list(names)
    while frontier:
        fresh = set(neighbours(frontier.pop())) - found
        found |= fresh
        frontier += fresh
    return found
