"""The contract as it was before a change: in a file, or at a git ref."""

import subprocess
from contextlib import suppress
from pathlib import Path

from drift_watch.contracts.model import Contract
from drift_watch.contracts.odcs.loading import load_contract, parse_contract
from drift_watch.core.decoding import decode
from drift_watch.core.errors import DriftWatchError
from drift_watch.core.yaml_file import MAX_BYTES


def load_base(base: str, path: Path) -> Contract | None:
    """Load the old contract from FILE, REF or REF:FILE. None if it is new since that ref."""
    if Path(base).is_file():
        return load_contract(Path(base), is_past=True)
    ref, _, file = base.partition(":")
    folder = Path() if file else path.resolve().parent
    if ref.startswith("-") or _git(folder, "rev-parse", "--verify", f"{ref}^{{commit}}") is None:
        raise DriftWatchError(
            f"{base!r} is neither a file nor a git ref here. In a shallow clone, fetch it first."
        )
    name = f"{ref}:{file or f'./{path.name}'}"
    size = _git(folder, "cat-file", "-s", name)
    if size is None and file:
        raise DriftWatchError(f"There is no {file} at {ref}.")
    if size is None:
        return _under_another_name(folder, ref, load_contract(path).id)
    if int(size) > MAX_BYTES:
        raise DriftWatchError(f"{name}: larger than the limit of {MAX_BYTES:,} bytes.")
    return _from_git(folder, name)


def _from_git(folder: Path, name: str) -> Contract:
    text = decode(_git(folder, "cat-file", "blob", name) or b"", name)
    return parse_contract(text, name, is_past=True)


def _under_another_name(folder: Path, ref: str, contract_id: str) -> Contract | None:
    """Find the contract by its id at that ref, as its file may have been moved since."""
    patterns = (":/*.yaml", ":/*.yml", ":/*.json")
    listed = _git(folder, "grep", "-lzF", "--full-name", "-e", contract_id, ref, "--", *patterns)
    found = []
    for name in filter(None, (listed or b"").decode(errors="replace").split("\0")):
        with suppress(DriftWatchError):  # some other file that mentions it
            found.append(_from_git(folder, name))
    return max((c for c in found if c.id == contract_id), key=lambda c: c.version, default=None)


def _git(folder: Path, *arguments: str) -> bytes | None:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False)
    except (OSError, ValueError):
        return None
    return done.stdout if done.returncode == 0 else None
