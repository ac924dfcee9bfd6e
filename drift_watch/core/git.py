"""Read a git repository as it was at a commit."""

import os
import subprocess
from pathlib import Path

from drift_watch.core.errors import DriftWatchError


def git(folder: Path, *arguments: str, index: Path | None = None) -> bytes | None:
    """What the command prints, or None if it fails."""
    env = os.environ | ({"GIT_INDEX_FILE": str(index)} if index else {})
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=env, capture_output=True, check=False
        )
    except (OSError, ValueError):
        return None
    return done.stdout if done.returncode == 0 else None


def commit_named(folder: Path, ref: str) -> str:
    """The commit's hash. Raises if the ref names none."""
    found = (
        None if ref.startswith("-") else git(folder, "rev-parse", "--verify", f"{ref}^{{commit}}")
    )
    if found is None:
        raise DriftWatchError(
            f"{ref!r} is neither a file nor a git ref here. In a shallow clone, fetch it first."
        )
    return found.decode().strip()


def branch_point(folder: Path, ref: str) -> str:
    """The commit at which HEAD left the ref, so that the ref's later commits are no part of it."""
    commit = commit_named(folder, ref)
    return (git(folder, "merge-base", "HEAD", commit) or commit.encode()).decode().strip()


def changed_since(folder: Path, commit: str) -> list[Path]:
    """The files that git tracks, anywhere in the repository, and that differ from the commit."""
    names = git(folder, "diff", "--name-only", "--no-renames", "--no-relative", "-z", commit, "--")
    root = _root_of(folder)
    return [root / os.fsdecode(name) for name in (names or b"").split(b"\0") if name]


def _root_of(folder: Path) -> Path:
    return Path(os.fsdecode(git(folder, "rev-parse", "--show-toplevel") or b"").rstrip("\n"))


def copy_at(folder: Path, commit: str, into: Path) -> Path:
    """Write the repository as it was, and return the place of `folder` in that copy.

    It goes through an index of its own, so the repository is left as it is.
    """
    root = _root_of(folder)
    copy, index = into / root.name, into / ".index"
    for step in (("read-tree", commit), ("checkout-index", "--all", f"--prefix={copy}/")):
        if git(root, *step, index=index) is None:
            raise DriftWatchError(f"git cannot check out {commit[:12]}. Fetch that commit first.")
    return copy / folder.resolve().relative_to(root.resolve())
