"""Load a contract from a file, or as it was at a git ref."""

from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from drift_watch.contracts.model import Contract, Schema, Version
from drift_watch.contracts.odcs.schemas import SchemaReader, custom_properties
from drift_watch.contracts.odcs.service_levels import service_levels, with_freshness
from drift_watch.contracts.odcs.version_3_0 import modernised
from drift_watch.core.decoding import decode, read_text
from drift_watch.core.errors import DriftWatchError
from drift_watch.core.git import commit_named, git
from drift_watch.core.records import Json
from drift_watch.core.yaml_file import MAX_BYTES, YamlOrigin, parse_yaml

MAX_NOTICE_DAYS = 3650


def load_contract(path: Path, *, is_past: bool = False) -> Contract:
    """Read, validate and return the contract in a file."""
    return parse_contract(read_text(path, MAX_BYTES), str(path), is_past=is_past)


def split_reference(reference: str, folder: Path = Path()) -> tuple[Path, str | None]:
    """Split FILE or FILE#OBJECT into a path and, if there is one, the object's name."""
    file, _, name = reference.rpartition("#")
    if file and not (folder / reference).exists():
        return folder / file, name
    return folder / reference, None


def load_schema(reference: str, hint: str = "", folder: Path = Path()) -> tuple[Contract, Schema]:
    """Load the contract at FILE or FILE#OBJECT, and return it with the object that is meant."""
    path, name = split_reference(reference, folder)
    contract = load_contract(path)
    return contract, contract.schema(name, hint=hint)


def parse_contract(text: str, file: str, *, is_past: bool = False) -> Contract:
    """Validate an ODCS document and return its contract.

    `is_past` is for a version in the store or in git's history, which cannot be corrected.
    """
    parsed = parse_yaml(text, file, marks_plain=True)
    document, origin = _without_blanks(parsed.data), YamlOrigin(file, parsed.lines)
    if not isinstance(document, dict) or "apiVersion" not in document:
        raise origin.error((), "this is not an ODCS contract, because it has no `apiVersion`.")
    if not str(document["apiVersion"]).startswith("v3."):
        raise origin.error(
            ("apiVersion",),
            "only ODCS 3 is supported. Set `apiVersion` to a version such as v3.1.0.",
        )
    from drift_watch.contracts.odcs.validation import validate  # slow to import

    validate(document, origin, is_past=is_past)
    document = modernised(document)
    objects = document.get("schema", ())
    servers = frozenset(server["type"] for server in document.get("servers", ()))
    levels, reader = service_levels(document), SchemaReader(origin, servers, document["apiVersion"])
    schemas = [reader.schema(each, ("schema", n)) for n, each in enumerate(objects)]
    start, days = _notice(custom_properties(document), origin)
    return Contract(
        id=str(document["id"]),
        version=Version.parse(str(document["version"])),
        schemas=tuple(with_freshness(schema, levels, schemas) for schema in schemas),
        owners=_owners(document.get("team")),
        service_levels=levels,
        notice_start=start,
        notice_days=days,
        document=document,
        text=text,
        file=file,
    )


def _without_blanks(data: object) -> Any:
    """Drop the keys that have nothing after them, except `value`, which may be null."""
    if isinstance(data, dict):
        return {k: _without_blanks(v) for k, v in data.items() if v is not None or k == "value"}
    return list(map(_without_blanks, data)) if isinstance(data, list) else data


def _owners(team: Any) -> tuple[str, ...]:
    """The current members whose role says owner; or else the team's name; or else all members."""
    team = team if isinstance(team, dict) else {"members": team}  # 3.0 has only the list
    name, members = team.get("name"), team.get("members")
    today = date.today().isoformat()
    present = [member for member in members or () if member.get("dateOut", "9") > today]
    present = [member for member in present if "username" in member]
    owners = [member for member in present if "owner" in member.get("role", "").lower()]
    if name and not owners:
        return (str(name),)
    return tuple(dict.fromkeys(str(member["username"]) for member in owners or present))


def _notice(custom: Json, origin: YamlOrigin) -> tuple[date | None, int | None]:
    start, days = custom.get("noticeStart"), custom.get("noticeDays")
    if days is not None and not (str(days).isdecimal() and int(str(days)[:9]) <= MAX_NOTICE_DAYS):
        raise origin.error(("customProperties",), f"noticeDays must be 0 to {MAX_NOTICE_DAYS}.")
    try:
        begins = date.fromisoformat(str(start)) if start else None
    except ValueError:
        begins = date.max
    if begins and begins.year > 9000:
        raise origin.error(("customProperties",), "write noticeStart like 2026-03-14.")
    return begins, None if days is None else int(days)


def load_base(base: str, path: Path) -> Contract | None:
    """Load the old contract from FILE, REF or REF:FILE. None if it is new since that ref."""
    if Path(base).is_file():
        return load_contract(Path(base), is_past=True)
    ref, _, file = base.partition(":")
    folder = Path() if file else path.resolve().parent
    commit_named(folder, ref)
    name = f"{ref}:{file or f'./{path.name}'}"
    size = git(folder, "cat-file", "-s", name)
    if size is None and file:
        raise DriftWatchError(f"There is no {file} at {ref}.")
    if size is None:
        return _under_another_name(folder, ref, load_contract(path).id)
    if int(size) > MAX_BYTES:
        raise DriftWatchError(f"{name}: larger than the limit of {MAX_BYTES:,} bytes.")
    return _from_git(folder, name)


def _from_git(folder: Path, name: str) -> Contract:
    text = decode(git(folder, "cat-file", "blob", name) or b"", name)
    return parse_contract(text, name, is_past=True)


def _under_another_name(folder: Path, ref: str, contract_id: str) -> Contract | None:
    """Find the contract by its id at that ref, as its file may have been moved since."""
    patterns = (":/*.yaml", ":/*.yml", ":/*.json")
    listed = git(folder, "grep", "-lzF", "--full-name", "-e", contract_id, ref, "--", *patterns)
    found = []
    for name in filter(None, (listed or b"").decode(errors="replace").split("\0")):
        with suppress(DriftWatchError):  # some other file that mentions it
            found.append(_from_git(folder, name))
    return max((c for c in found if c.id == contract_id), key=lambda c: c.version, default=None)
