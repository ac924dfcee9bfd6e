"""`drift-watch init`: write a first config for the project in this folder, and wrap it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from drift_watch.cli.options import DEFAULT_CONFIG, Definitions, JsonFlag
from drift_watch.cli.output import console, print_json
from drift_watch.core.errors import DriftWatchError, missing_extra, printable
from drift_watch.core.wording import listed

if TYPE_CHECKING:
    from drift_watch.orchestration.inspection.locating import Target
    from drift_watch.orchestration.inspection.project_loader import LoadedProject
    from drift_watch.orchestration.inspection.proposal import Proposal

_SCHEMA = Path(".drift-watch/config.schema.json")
_BACKUP = Path(f"{DEFAULT_CONFIG}.bak")
_DEFINITIONS = Path("definitions.py")
_FOR_DBT = '''"""This dbt project in Dagster, watched by drift-watch."""

from pathlib import Path

import dagster as dg
from dagster_dbt import DbtCliResource, DbtProject, dbt_assets

from drift_watch import with_drift_watch

HERE = Path(__file__).parent
project = DbtProject(HERE{profiles})
project.prepare_if_dev()
if not project.manifest_path.exists():
    project.preparer.prepare(project)


@dbt_assets(manifest=project.manifest_path, project=project)
def models(context: dg.AssetExecutionContext, dbt: DbtCliResource):
    yield from dbt.cli(["build"], context=context).stream()


defs = with_drift_watch(
    dg.Definitions(
        assets=[models],
        jobs=[dg.define_asset_job("dbt_build", [models])],
        resources={{"dbt": DbtCliResource(project)}},
    ),
    HERE / "drift_watch.yaml",
)
'''


def init(
    definitions: Definitions = None,
    write: Annotated[bool, Option("--write", help="Make the edit to your definitions.")] = False,
    force: Annotated[bool, Option("--force", help="Replace an existing config.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a config for the Dagster or dbt project in this folder, and show the edit it needs."""
    from drift_watch.orchestration.inspection.locating import Target, target_in
    from drift_watch.orchestration.inspection.project_loader import load_project
    from drift_watch.orchestration.inspection.wrapping import wrapping

    keeps_config = DEFAULT_CONFIG.exists() and not force
    if keeps_config and not write:
        raise DriftWatchError(f"There is a {DEFAULT_CONFIG} already. Give --force to replace it.")
    is_replacing = DEFAULT_CONFIG.exists() and force
    target = Target.of(definitions) if definitions else target_in(Path.cwd())
    drafts = {} if keeps_config else {DEFAULT_CONFIG: 'watch: "*"\n'}  # which a wrap needs to load
    drafts |= {} if target else {_DEFINITIONS: _definitions_for_dbt()}
    target = target or Target(str(_DEFINITIONS))
    with _drafted(drafts), console(stderr=True).status("Looking at the project"):
        project = load_project(target, is_in_dev=True)
        proposal = None if keeps_config else _write_config(project)
        is_wrapped = project.context.sensor is not None
        edit = None if is_wrapped else wrapping(project.file, project.name, DEFAULT_CONFIG)
        if edit and write:
            edit.apply()
    steps = [f"Your previous config is saved in {_BACKUP}."] if is_replacing else []
    steps += _advice_on(proposal) if proposal else []
    if edit and not write:
        steps.append("Make the edit above to your definitions, or run `drift-watch init --write`.")
    steps += ["Check the setup: drift-watch doctor", f"Start Dagster: {_start_command(target)}"]
    steps.append(
        "Wait for each table's history to be profiled. `drift-watch doctor` shows when it is done."
    )
    written = [*map(str, drafts), *([edit.shown_name] if edit and write else [])]
    watched, reports = (list(proposal.watched), proposal.reports) if proposal else ([], [])
    if as_json:
        result = {"written": written, "watched": watched, "reports": reports, "steps": steps}
        print_json(result | {"diff": edit.diff if edit else None})
        return
    print(f"Wrote {listed(written)}." if written else "The project is set up already.")
    if watched:
        print(printable(f"It watches {', '.join(watched[:8])}{', ...' if watched[8:] else '.'}"))
    if edit:
        print(f"\n{edit.diff}")
    print("\nNext:", *(f"{n}. {printable(step)}" for n, step in enumerate(steps, 1)), sep="\n")


@contextmanager
def _drafted(drafts: dict[Path, str]) -> Iterator[None]:
    """Write the files. After an error, they are as they were."""
    before = {path: path.read_bytes() if path.exists() else None for path in drafts}
    try:
        if previous := before.get(DEFAULT_CONFIG):  # first, as this process may be killed
            _BACKUP.write_bytes(previous)
        for path, text in drafts.items():
            path.write_text(text, encoding="utf-8")
        yield
    except BaseException as error:
        for path, content in before.items():
            path.unlink(missing_ok=True) if content is None else path.write_bytes(content)
        if isinstance(error, OSError):
            problem = f"{error.filename}: cannot be written: {error.strerror}."
            raise DriftWatchError(problem) from None
        raise


def _write_config(project: "LoadedProject") -> "Proposal":
    from drift_watch.config.json_schema import SCHEMA_FILE
    from drift_watch.orchestration.inspection.first_config import as_yaml
    from drift_watch.orchestration.inspection.project_loader import users_instance
    from drift_watch.orchestration.inspection.proposal import propose

    with users_instance() as instance:
        proposal = propose(project.context, instance, Path.cwd())
    _SCHEMA.parent.mkdir(exist_ok=True)
    shutil.copy(SCHEMA_FILE, _SCHEMA)
    (_SCHEMA.parent / ".gitignore").write_text("*\n")
    DEFAULT_CONFIG.write_text(as_yaml(proposal, _SCHEMA.as_posix()), encoding="utf-8")
    return proposal


def _advice_on(proposal: "Proposal") -> list[str]:
    steps = [f"Review {DEFAULT_CONFIG}. Its watched tables, time columns and reports are guesses."]
    watched = (proposal.tables[name] for name in proposal.watched)
    if uncut := [table.name for table in watched if table.is_partitioned and not table.has_periods]:
        steps.append(f"Set the `time_column` that holds the partition's date for {listed(uncut)}.")
    if unread := proposal.unread:
        problem = f"{unread[0].name}: {(unread[0].problem or '').rstrip('.')}."
        advice = (
            "Once they are built, `drift-watch init --force` will find their time columns."
            if proposal.has_warehouse
            else f"Set `database` or `warehouse` in {DEFAULT_CONFIG}."
        )
        steps.append(f"Not every table could be read. {problem} {advice}")
    return steps


def _start_command(target: "Target") -> str:
    from drift_watch.orchestration.inspection.locating import dg_target

    home = "" if os.environ.get("DAGSTER_HOME") else 'DAGSTER_HOME="$PWD/.drift-watch" '
    of_dg = dg_target(Path.cwd())
    if of_dg and of_dg.place == target.place and find_spec("dagster_dg_cli"):
        return f"{home}dg dev"
    flag = "-f" if target.place.endswith(".py") else "-m"
    is_found = Path("workspace.yaml").exists() or (flag == "-m" and Path("pyproject.toml").exists())
    is_found &= of_dg is None or of_dg.place != target.place
    return f"{home}dagster dev{'' if is_found else f' {flag} {target.place}'}"


def _definitions_for_dbt() -> str:
    from drift_watch.warehouse.adapters.dbt_profile import dbt_option

    if not Path("dbt_project.yml").is_file():
        raise DriftWatchError(
            "There is no Dagster or dbt project in this folder. Go to one, or give --definitions."
        )
    if find_spec("dagster_dbt") is None:
        raise missing_extra("dbt")
    if folder := dbt_option("PROFILES_DIR"):
        return _FOR_DBT.format(profiles=f", profiles_dir={folder!r}")
    is_here = Path("profiles.yml").is_file()
    return _FOR_DBT.format(profiles="" if is_here else ', profiles_dir=Path.home() / ".dbt"')
