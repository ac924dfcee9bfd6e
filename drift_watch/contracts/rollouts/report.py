"""A rollout, for a terminal, for Dagster and for its consumers' owners."""

from collections import Counter
from collections.abc import Iterable, Sequence
from shlex import quote

from drift_watch.contracts.odcs.loading import parse_contract
from drift_watch.contracts.rollouts.breaks import Break, breaks
from drift_watch.contracts.rollouts.consumers import state_of, still_reading
from drift_watch.contracts.rollouts.records import Rollout
from drift_watch.contracts.rollouts.steps import RolloutStatus, RolloutStep
from drift_watch.core.documents import charts
from drift_watch.core.documents.blocks import Document, Grid, Item, Section, Span
from drift_watch.core.errors import DriftWatchError
from drift_watch.core.wording import in_prose, plural
from drift_watch.lineage.query_logs.reader import Inventory, Reader

_MOST_UNPARSED = 10
_MOST_VALUES = 6
_INVENTORY = "inventory {} --query-log FILE --schema FILE"
_NEXT: dict[RolloutStep, tuple[str, tuple[str, ...]]] = {
    "inventory": ("Step 1 of 4 is done: the table has a contract.", (_INVENTORY,)),
    "enforce": ("Step 3 of 4: version 1 only warns, and quarantines nothing.", ("enforce {}",)),
    "move": (
        "Step 3 of 4 is done: version 1 is enforced.",
        ("plan {} FILE", "announce {} --to ASSET"),
    ),
    "retire": (
        "Step 4 of 4: version 1 is frozen, and its consumers are moving.",
        (_INVENTORY, "retire {} --name NAME"),
    ),
    "retired": ("The table is retired. A new read would reopen the rollout.", (_INVENTORY,)),
}


def inventory_report(inventory: Inventory) -> Document:
    """A document that lists the table's readers."""
    kinds = Counter(reader.kind for reader in inventory.readers)
    lead = f"Readers from {inventory.since} to {inventory.until}: {len(inventory.readers)}"
    if kinds:
        counts = (plural(n, kind) for kind, n in kinds.most_common())
        lead += f" ({', '.join(counts)})"
    readers = inventory.readers
    rows = [(r.name, r.kind, f"{r.reads:,}", str(r.days), str(r.last_read)) for r in readers]
    uses = (Item((Span(r.name, "strong"),), _uses(r)) for r in inventory.readers)
    unparsed = []
    for each in inventory.examples[:_MOST_UNPARSED]:
        who = Span(f"{each.reader}, {plural(each.times, 'time')}, last on {each.last}")
        warning = Span(", names the table" * each.names_table, "alarm")
        unparsed.append(Item((who, warning), ((Span(each.text, "code"),),)))
    grid = Grid(("reader", "looks like", "reads", "days", "last"), rows) if rows else None
    sections = [
        Section("Warnings", _items((*inventory.warnings, *inventory.notes))),
        Section("Readers", grid=grid),
        Section("What each one reads", tuple(uses)),
        Section("Writers", _items(inventory.writers)),
        Section(f"Could not be parsed: {inventory.unparsed:,}", tuple(unparsed)),
    ]
    return Document(f"Consumers of {inventory.table}", (Span(f"{lead}."),), _filled(sections))


def status_report(status: RolloutStatus) -> Document:
    """Return a report of where a rollout stands, what blocks it, and what to run next."""
    rollout, (progress, commands) = status.rollout, _NEXT[status.step]
    rows = [
        (name, c.reader.kind, c.owner or "", str(c.move_by or ""), state_of(c, rollout))
        for name, c in sorted(rollout.consumers.items())
    ]
    grid = Grid(("consumer", "kind", "owner", "move by", "state"), rows) if rows else None
    states = Counter[str](row[-1] for row in rows)
    chart = charts.bars(states, len(rows)) if rows and rollout.move else None
    sections = [
        Section("What blocks the next step", _items(status.blockers(status.step))),
        Section("Warnings", _items(rollout.coverage.warnings if rollout.coverage else ())),
        Section("Data quirks", _items(() if rollout.move else rollout.warts)),
        Section("Consumers", grid=grid, picture=chart),
        Section("So far", _items(f"{e.at:%Y-%m-%d}: {e.text}" for e in rollout.events[-8:])),
    ]
    lines = (f"drift-watch rollout {each.format(quote(rollout.table))}" for each in commands)
    sections.append(Section("Next", tuple(Item((Span(line, "code"),)) for line in lines)))
    lead = (Span(f"{progress} Its owner is {rollout.owner}."),)
    return Document(f"Rollout of {rollout.table}", lead, _filled(sections))


def breaks_report(table: str, found: Sequence[Break], consumers: int) -> Document:
    groups: dict[str, list[Item]] = {}
    for each in found:
        heading = (
            f"{'Breaks silently' if each.is_silent else 'Fails with an error'}: {each.clean_up}"
        )
        line = (Span(each.consumer, "strong"), Span(f": {each.effect}."))
        groups.setdefault(heading, []).append(Item(line))
    broken, silent = {b.consumer for b in found}, {b.consumer for b in found if b.is_silent}
    lead = f"{len(broken)} of {plural(consumers, 'consumer')} may break."
    lead += f" {len(silent)} would get no error to show it." if silent else ""
    sections = tuple(Section(heading, tuple(items)) for heading, items in groups.items())
    return Document(f"Consumers that the changes to {table} would break", (Span(lead),), sections)


def notices(rollout: Rollout) -> dict[str, Document]:
    """Return a notice for each owner whose consumers have yet to move."""
    if (move := rollout.move) is None:
        raise DriftWatchError("No move has been announced. Run `drift-watch rollout announce`.")
    old, new = (
        parse_contract(text, "the stored contract", is_past=True).schema(name)
        for text, name in zip((move.old, move.new), move.objects, strict=True)
    )
    found = breaks(old, new, rollout)
    sections: dict[str, list[Section]] = {}
    contacts: dict[str, dict[str, None]] = {}
    for consumer in (each for each in still_reading(rollout) if not each.gone):
        name, owner = consumer.reader.name, consumer.owner or "no owner"
        own = (each for each in found if each.consumer == name)
        lines = [f"{b.clean_up}: {b.effect}{', with no error' * b.is_silent}." for b in own]
        lines = lines or ["No change affects it. Only the table's name differs."]
        if consumer.reader.views:
            lines.append(f"It reads through {in_prose(consumer.reader.views)}.")
        section = Section(f"{name}: move by {consumer.move_by}", _items(lines))
        sections.setdefault(owner, []).append(section)
        contacts.setdefault(owner, {})[consumer.contact or "no contact"] = None
    lead = (
        f"{move.table} replaces {rollout.table}, which was frozen on {move.starts} and may be"
        f" retired from {move.ends}. Please switch the consumers below to {move.table}."
        f" A consumer counts as moved once the query log shows it. Questions go to {rollout.owner}."
    )
    return {
        owner: Document(f"To {owner} ({', '.join(contacts[owner])})", (Span(lead),), tuple(parts))
        for owner, parts in sorted(sections.items())
    }


def _uses(reader: Reader) -> tuple[tuple[Span, ...], ...]:
    lines = [f"columns: {', '.join(reader.columns) or 'none; it counts rows'}"]
    lines += [f"filters {column} on {_some(values)}" for column, values in reader.literals.items()]
    lines += [f"through {', '.join(reader.views)}"] * bool(reader.views)
    return tuple((Span(line),) for line in lines)


def _some(values: Sequence[str]) -> str:
    if len(values) > _MOST_VALUES:
        return f"{len(values)} values, such as {values[0]!r} and {values[-1]!r}"
    return in_prose(map(repr, values)) if values else "values that are not stored"


def _items(lines: Iterable[str]) -> tuple[Item, ...]:
    return tuple(Item((Span(line),)) for line in lines)


def _filled(sections: Iterable[Section]) -> tuple[Section, ...]:
    return tuple(section for section in sections if section.items or section.grid)
