"""The project before the change: from a path, from git, or as production has it."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from drift_watch.cli.lineage.project_sources import OpenedProject, ProjectSource, opened
from drift_watch.contracts.model import Contract
from drift_watch.contracts.odcs.loading import load_base
from drift_watch.core.errors import DriftWatchError
from drift_watch.core.git import branch_point, changed_since, copy_at
from drift_watch.lineage.dbt.artifacts import PROJECT_FILE, read_project_file
from drift_watch.lineage.versions import ModelVersion, ProjectVersion
from drift_watch.reports.changes.versions import deployed_version, version_of, with_changed_files
from drift_watch.warehouse.adapters.dbt_profile import DbtLocation, profiles_file

_VERSION = TypeAdapter(dict[str, ModelVersion])
_OF_PACKAGES = ("packages.yml", "dependencies.yml", "package-lock.yml")
_MOST_CHARACTERS = 600


class Base(NamedTuple):
    version: ProjectVersion
    not_compared: Sequence[str] = ()
    # A table's contract as it was, given the one that it has now. None if that is new or unknown.
    contract_for: Callable[[str, Contract], Contract | None] = lambda _name, _contract: None


@contextmanager
def base_of(
    given: str, source: ProjectSource, head: OpenedProject, version: ProjectVersion
) -> Iterator[Base]:
    if given == "deployed":
        yield _deployed(head, version)
    elif Path(given).exists():
        own = [source.sql, source.manifest, source.manifest and source.manifest.parent]
        own.append(Path() if source.definitions else head.dbt_folder)
        if any(path and path.resolve() == Path(given).resolve() for path in own):
            raise DriftWatchError(f"--base {given} is the head itself. Give an earlier version.")
        yield Base(_at(Path(given), source, head))
    else:
        here = source.sql or head.dbt_folder if not source.definitions else Path.cwd()
        if here is None:
            raise DriftWatchError(
                f"There is no file {given}. If it is a git ref, run this in the folder of the"
                " dbt project that the manifest is from."
            )
        commit = branch_point(here, given)
        changed = changed_since(here, commit)
        _require_a_fresh_manifest(head, version, changed)
        with tempfile.TemporaryDirectory() as scratch:
            copy = copy_at(here, commit, Path(scratch))
            if not copy.is_dir():
                raise DriftWatchError(f"There is no folder {here} at {given}.")
            yield Base(
                with_changed_files(_in_copy(copy, here, source, head), version, changed),
                contract_for=lambda _, contract: load_base(commit, Path(contract.file)),
            )


def _require_a_fresh_manifest(
    head: OpenedProject, version: ProjectVersion, changed: list[Path]
) -> None:
    """One from before an edit would show no change."""
    if not (head.manifest and head.dbt_folder):
        return
    listed = {head.dbt_folder / model.definition.file for model in version.values()}
    listed |= {head.dbt_folder / PROJECT_FILE}
    written = head.manifest.stat().st_mtime
    for file in (file for file in changed if file.is_relative_to(head.dbt_folder)):
        touched = next(path for path in (file, *file.parents) if path.exists())
        counts = file in listed or (file.suffix == ".sql" and touched == file)
        if counts and touched.stat().st_mtime > written:
            name = file.relative_to(head.dbt_folder)
            raise DriftWatchError(
                f"{name} has changed since dbt wrote {head.manifest}. Run `dbt compile`."
            )


def _deployed(head: OpenedProject, version: ProjectVersion) -> Base:
    from drift_watch.contracts.gate.in_force import last_registered

    assert head.context, "the command has asked for definitions"
    store = head.context.project.store
    if store.file and not store.file.exists():
        raise DriftWatchError(
            f"There is no store at {store.file}. Set DRIFT_WATCH_STORE to production's store."
        )
    store = store.of_production()
    base, not_compared = store.fetch(deployed_version, head.defined, version)
    return Base(base, not_compared, lambda name, own: store.fetch(last_registered, name, own.id))


def _at(path: Path, source: ProjectSource, head: OpenedProject) -> ProjectVersion:
    if source.definitions:
        if not path.is_dir() or (path / "manifest.json").is_file():
            raise DriftWatchError(
                f"{path} is not a copy of this Dagster project. To compare dbt's manifests, give"
                " --manifest FILE."
            )
        return _of_definitions(path.resolve(), source.definitions)
    if source.sql and source.schema:
        if not path.is_dir():
            raise DriftWatchError(f"With --sql, --base is a folder of SQL files. {path} is not.")
        own_schema = path / os.path.relpath(source.schema.resolve(), source.sql.resolve())
        source = source._replace(
            sql=path, schema=own_schema if own_schema.is_file() else source.schema
        )
    else:
        is_a_project = (path / PROJECT_FILE).is_file()
        source = source._replace(manifest=path / "target" if is_a_project else path, catalog=None)
    with opened(source, is_for_diff=True, beside=head) as base:
        return base.version()


def _in_copy(copy: Path, here: Path, source: ProjectSource, head: OpenedProject) -> ProjectVersion:
    if head.dbt_folder:
        project = (copy / os.path.relpath(head.dbt_folder, here)).resolve()
        location = head.context and head.context.warehouse.dbt_location
        if (project / PROJECT_FILE).is_file() or not source.definitions:
            command = "compile" if head.is_compiled else "parse"
            _run_dbt(command, project, location or DbtLocation(head.dbt_folder))
    return _at(copy, source, head)


def _run_dbt(command: str, project: Path, head: DbtLocation) -> None:
    """With the head's profile and packages, and in its folder, where relative paths begin."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    if (program := shutil.which("dbt", path=path)) is None:
        raise DriftWatchError("A git ref is compiled by dbt, which is not installed here.")
    home, commands = head.project_dir, [[command, "--target-path", str(project / "target")]]
    packages = str(
        read_project_file(home / PROJECT_FILE).get("packages-install-path") or "dbt_packages"
    )
    old, new = ([_bytes_of(folder / name) for name in _OF_PACKAGES] for folder in (project, home))
    if any(old) and not (project / packages).exists():
        is_same = old[:2] == new[:2] and old[2] in (None, new[2])
        if is_same and (home / packages).is_dir():
            (project / packages).symlink_to((home / packages).resolve())
        else:
            commands.insert(0, ["deps"])
    options = ["--project-dir", str(project), "--profiles-dir", str(profiles_file(head).parent)]
    options += ["--log-path", str(project / "logs"), "--no-send-anonymous-usage-stats", "--quiet"]
    options += [*(["--profile", head.profile] if head.profile else [])]
    options += [*(["--target", head.target] if head.target else [])]
    for words in commands:
        done = subprocess.run(
            [program, *words, *options], cwd=home, capture_output=True, text=True, check=False
        )
        if done.returncode:
            said = " ".join((done.stdout + done.stderr).split())[:_MOST_CHARACTERS]
            raise DriftWatchError(f"`dbt {words[0]}` fails on the base: {said}")


def _bytes_of(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def _of_definitions(folder: Path, target: str) -> ProjectVersion:
    """In a process of its own, as its modules have the same names as the head's."""
    if Path(target.partition(":")[0]).is_absolute():
        target = os.path.relpath(target)
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "version.json")
        command = [sys.executable, "-P", "-m", __name__, target, str(file)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode:
            said = done.stderr.strip().rpartition("\n")[2][:_MOST_CHARACTERS]
            raise DriftWatchError(f"The base cannot be loaded. {said}")
        return _VERSION.validate_json(file.read_bytes())


def _write_version(target: str, file: Path) -> None:
    from drift_watch.orchestration.inspection.locating import Target
    from drift_watch.orchestration.inspection.project_loader import load_project

    here = Path.cwd().resolve()
    sys.path[:0] = [str(here), str(here / "src")]  # ahead of the head, if that is installed
    loaded = load_project(Target.of(target))
    if not loaded.file.resolve().is_relative_to(here):
        raise DriftWatchError(f"{target} is not in it, but is imported from {loaded.file}.")
    project, terms = loaded.context.project, loaded.context.terms
    file.write_bytes(_VERSION.dump_json(version_of(project.graph, project.tables, terms)))


if __name__ == "__main__":
    try:
        _write_version(sys.argv[1], Path(sys.argv[2]))
    except DriftWatchError as error:
        sys.exit(str(error))
