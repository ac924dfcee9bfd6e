"""`drift-watch init`: write a first config for the project in this folder."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Option

from drift_watch.cli.deployment import open_project
from drift_watch.cli.options import DEFAULT_CONFIG, Definitions, JsonFlag
from drift_watch.cli.output import console, print_json
from drift_watch.core.errors import DriftWatchError, missing_extra, printable

_SCHEMA = Path(".drift-watch/config.schema.json")
_BACKUP = Path(f"{DEFAULT_CONFIG}.bak")
_DEFINITIONS = Path("definitions.py")
_FOR_DBT = '''"""This dbt project in Dagster, watched by drift-watch."""

from pathlib import Path

import dagster as dg
from dagster_dbt import DbtCliResource, DbtProject, dbt_assets

from drift_watch import save_dbt_run, with_drift_watch

HERE = Path(__file__).parent
project = DbtProject(HERE{profiles})
project.prepare_if_dev()
if not project.manifest_path.exists():
    project.preparer.prepare(project)


@dbt_assets(manifest=project.manifest_path, project=project)
def models(context: dg.AssetExecutionContext, dbt: DbtCliResource):
    yield from save_dbt_run(context, dbt.cli(["build"], context=context).stream())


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
    force: Annotated[bool, Option("--force", help="Replace an existing config.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Look at the Dagster or dbt project in this folder, and write a config for it."""
    from drift_watch.config.json_schema import SCHEMA_FILE
    from drift_watch.orchestration.inspection.diagnosis import WRAP
    from drift_watch.orchestration.inspection.project_loader import target_in
    from drift_watch.orchestration.inspection.proposal import as_yaml, propose

    if DEFAULT_CONFIG.exists() and not force:
        raise DriftWatchError(f"There is a {DEFAULT_CONFIG} already. Give --force to replace it.")
    target = definitions or target_in(Path.cwd())
    drafts = {DEFAULT_CONFIG: 'watch: "*"\n'}  # with_drift_watch needs a config to load
    if target is None:
        drafts[_DEFINITIONS] = _definitions_for_dbt()
    before = {path: path.read_bytes() if path.exists() else None for path in drafts}
    try:
        for path, text in drafts.items():
            path.write_text(text, encoding="utf-8")
        with console(stderr=True).status("Looking at the project and its tables"):
            context = open_project(target or str(_DEFINITIONS))
            proposal = propose(context.definitions, Path.cwd())
        _SCHEMA.parent.mkdir(exist_ok=True)
        shutil.copy(SCHEMA_FILE, _SCHEMA)
        (_SCHEMA.parent / ".gitignore").write_text("*\n")
        if previous := before[DEFAULT_CONFIG]:
            _BACKUP.write_bytes(previous)
        DEFAULT_CONFIG.write_text(as_yaml(proposal, _SCHEMA.as_posix()), encoding="utf-8")
    except BaseException as error:  # leave the folder as it was
        for path, content in before.items():
            path.unlink(missing_ok=True) if content is None else path.write_bytes(content)
        if isinstance(error, OSError):
            problem = f"{error.filename}: cannot be written: {error.strerror}."
            raise DriftWatchError(problem) from None
        raise
    steps = [f"Read {DEFAULT_CONFIG}. Its time columns and reports are guesses."]
    steps += [f"The config that it replaces is in {_BACKUP}."] if previous else []
    if unread := [table for table in proposal.tables if table.problem]:
        problem = f"{unread[0].name}: {(unread[0].problem or '').rstrip('.')}."
        advice = (
            "Once they are built, `drift-watch init --force` will find their time columns."
            if proposal.has_warehouse
            else f"Set `database` or `warehouse` in {DEFAULT_CONFIG}."
        )
        steps.append(f"Not every table could be read. {problem} {advice}")
    if context.sensor is None:
        steps.append(f"Wrap your definitions, last:\n   {WRAP}")
    if context.dbt.nodes and target:
        line = 'yield from save_dbt_run(context, dbt.cli(["build"], context=context).stream())'
        code = f"   from drift_watch import save_dbt_run\n   {line}"
        steps.append(f"In each of your @dbt_assets:\n{code}")
    flag = "" if target and target != str(_DEFINITIONS) else f" -f {_DEFINITIONS}"
    home = "" if os.environ.get("DAGSTER_HOME") else 'DAGSTER_HOME="$PWD/.drift-watch" '
    steps += ["Check it all: drift-watch doctor", f"Start Dagster: {home}dagster dev{flag}"]
    steps.append("Its sensor first learns each table's history; `drift-watch doctor` shows when.")
    written, watched = list(map(str, drafts)), [table.name for table in proposal.watched]
    if as_json:
        reports = proposal.reports
        print_json({"written": written, "watched": watched, "reports": reports, "steps": steps})
        return
    print(f"Wrote {', '.join(written)}.")
    print(printable(f"It watches {', '.join(watched[:8])}{', ...' if watched[8:] else '.'}"))
    print("\nNext:", *(f"{n}. {step}" for n, step in enumerate(steps, start=1)), sep="\n")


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
