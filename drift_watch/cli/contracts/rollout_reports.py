"""What the rollout commands print and write."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from drift_watch.cli.output import print_json, show, writing
from drift_watch.contracts.odcs.loading import load_schema, parse_contract
from drift_watch.contracts.rollouts import report
from drift_watch.contracts.rollouts.breaks import breaks
from drift_watch.contracts.rollouts.records import ROLLOUTS, load
from drift_watch.contracts.rollouts.steps import RolloutStatus
from drift_watch.contracts.versioning.changes import difference
from drift_watch.core.documents.markdown import to_markdown
from drift_watch.core.errors import DriftWatchError
from drift_watch.core.periods import now
from drift_watch.core.state.store import Store

if TYPE_CHECKING:
    from drift_watch.orchestration.loading.contracts import Terms


def show_status(store: Store, table: str | None, *, as_json: bool) -> None:
    with store.read() as tx:
        rollouts = [load(tx, table)] if table else ROLLOUTS.find(tx)
        found = [RolloutStatus.of(tx, rollout, now().date()) for rollout in rollouts]
    if as_json:
        print_json(found[0].as_json() if table else {"rollouts": [s.as_json() for s in found]})
        return
    for status in found:
        show(report.status_sheet(status))
    if not found:
        command = "drift-watch rollout describe TABLE --owner NAME"
        print(f"No rollout has begun. Begin one with: {command}")


def show_plan(store: Store, table: str, old: "Terms", reference: str, *, as_json: bool) -> None:
    with store.read() as tx:
        rollout = load(tx, table)
    if rollout.coverage is None:
        raise DriftWatchError("Its consumers are not known. Run `drift-watch rollout inventory`.")
    contract, schema = load_schema(reference, old.schema.name)
    found = breaks(old.schema, schema, rollout)
    needed = difference(old.contract, contract).required_version
    if as_json:
        print_json({"required_version": str(needed), "breaks": [b._asdict() for b in found]})
        return
    show(report.breaks_report(table, found, len(rollout.consumers)))
    print(f"\nIt needs version {needed}, and has {contract.version}.")


def write_notices(store: Store, table: str, folder: Path | None, *, as_json: bool) -> None:
    with store.read() as tx:
        rollout = load(tx, table)
    if (move := rollout.move) is None:
        raise DriftWatchError("No move has been announced. Run `drift-watch rollout announce`.")
    old, new = (
        parse_contract(text, "the stored contract", is_past=True).schema(name)
        for text, name in zip((move.old, move.new), move.objects, strict=True)
    )
    found = breaks(old, new, rollout)
    notes = report.notices(rollout, move, found)
    texts = {owner: to_markdown(note) for owner, note in notes.items()}
    files = _write_each(texts, folder) if folder else {}
    if as_json:
        each = ({"owner": o, "markdown": text, "file": files.get(o)} for o, text in texts.items())
        print_json({"notices": list(each)})
    elif not notes:
        print("No consumer is left to tell.")
    elif files:
        print(*files.values(), sep="\n")
    else:
        for note in notes.values():
            show(note)
            print()


def _write_each(texts: dict[str, str], folder: Path) -> dict[str, str]:
    files = {}
    for number, (owner, text) in enumerate(texts.items(), start=1):
        file = folder / f"{number:02}-{re.sub(r'[^A-Za-z0-9]+', '-', owner)[:60]}.md"
        with writing(file):
            folder.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
        files[owner] = str(file)
    return files
