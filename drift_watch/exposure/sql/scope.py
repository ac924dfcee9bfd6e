"""Name resolution: which column a name in a SELECT stands for."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from drift_watch.exposure.logic import Flow, Keys
from drift_watch.exposure.sql.relation import NOTHING, Field, NotUnderstoodError, Relation, merged


@dataclass
class Scope:
    outer: "Scope | None" = None
    ctes: Mapping[str, Relation] = field(default_factory=dict)
    sources: list[tuple[str, Relation]] = field(default_factory=list)
    fields: list[Field] = field(default_factory=list)  # as `*` gives them
    aliases: dict[str, Flow] = field(default_factory=dict)
    windows: dict[str, exp.Window] = field(default_factory=dict)
    # After WHERE, dialects disagree on whether an alias or a column wins, so both count.
    aliases_compete: bool = False
    rows: Flow = NOTHING
    order: Flow = NOTHING
    keys: Keys = frozenset()  # of the first table, while no join has repeated its rows
    has_moves: bool = False

    def add(self, alias: str, relation: Relation, hidden: Collection[str] = ()) -> None:
        """`hidden` names the columns of USING, which a star gives only once."""
        self.sources.append((alias.casefold(), relation))
        self.fields += [f for f in relation.fields if f.name not in hidden]
        self.has_moves |= any(mention.move for f in relation.fields for mention in f.flow)

    def star(self, table: str = "") -> Sequence[Field]:
        if not table:
            for _, relation in self.sources:
                relation.all_fields()
            return self.fields
        if found := self._source(table.casefold()):
            return found.all_fields()
        raise NotUnderstoodError(f"the columns of {table}.* are unknown")

    def resolve(self, parts: Sequence[str]) -> Flow:
        """A dotted name is `[schema.]table.column[.field]`, or `column.field`."""
        names = [part.casefold() for part in parts]
        for position, table in enumerate(names[:-1]):
            relation = self._source(table)
            if relation and (flows := _lookup(relation, names[position + 1])):
                return merged(flows)
        if flows := self.lookup(names[0]):
            return merged(flows)
        if relation := self._source(names[0]):  # a whole row, as one value
            return merged(f.flow for f in relation.all_fields())
        raise NotUnderstoodError(f"no input has a column {'.'.join(parts)}")

    def lookup(self, name: str) -> list[Flow]:
        """The flows of all that an unqualified name may mean."""
        flows = [f.flow for f in self.fields if f.name == name]
        if name in self.aliases and (self.aliases_compete or not flows):
            flows.append(self.aliases[name])
        if not flows and self.outer:
            flows = self.outer.lookup(name)
        if not any(f.name == name for f in self.fields):
            flows += [r.unlisted(name) for _, r in self.sources if r.unlisted]
        return flows

    def _source(self, alias: str) -> Relation | None:
        found = [relation for name, relation in self.sources if name == alias]
        if len(found) > 1:
            raise NotUnderstoodError(f"two of its inputs are called {alias}")
        if found:
            return found[0]
        return self.outer._source(alias) if self.outer else None


def _lookup(relation: Relation, name: str) -> list[Flow]:
    flows = [f.flow for f in relation.fields if f.name == name]
    return flows or ([relation.unlisted(name)] if relation.unlisted else [])
