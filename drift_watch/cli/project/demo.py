"""`drift-watch demo`: run an example through the real sensors and jobs."""

import io
import logging
import os
import shlex
import shutil
from contextlib import redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal
from uuid import uuid4

from typer import Option

from drift_watch.cli import options
from drift_watch.cli.deployment import open_deployment, program
from drift_watch.cli.incidents.incidents import show_note
from drift_watch.cli.output import console, print_json, show, writing
from drift_watch.core.errors import DriftWatchError, missing_extra

if TYPE_CHECKING:
    from drift_watch.examples.story import Example

_FOLDER = Path(".drift-watch")
_Example = Literal["shop", "shop-gate", "flights", "dbt"]
_DAGSTER_YAML = "telemetry:\n  enabled: false\nnux:\n  enabled: false\n"
# The notes' links name the code location, so it is served under the name that the demo used.
_WORKSPACE = """\
load_from:
  - python_file: {{relative_path: definitions.py, location_name: {name}}}
"""
_DEFINITIONS = """\
from pathlib import Path

from {module} import EXAMPLE

defs = EXAMPLE.definitions(Path(__file__).parent)
"""


def demo(
    example: Annotated[_Example, Option(help="The example to run.")] = "shop",
    folder: Annotated[
        Path, Option("--dir", help="The example gets a folder of its own in here.")
    ] = _FOLDER,
    as_json: options.JsonFlag = False,
) -> None:
    """Run an example on a persistent Dagster instance, and print its incidents."""
    from drift_watch.contracts.gate import batches
    from drift_watch.incidents import records
    from drift_watch.incidents.rendering.note.batch import batch_note
    from drift_watch.incidents.rendering.summary import incident_json, skipped_json

    config = _run(example, folder / example)
    deployment = open_deployment(config)
    with deployment.store.read() as tx:
        incidents, skipped = records.every(tx), skipped_json(tx)
        documents = [incident_json(tx, incident) for incident in incidents]
        quarantined = batches.find(tx, "held")
    if as_json:
        quarantine = [batch.as_json() for batch in quarantined]
        print_json({"incidents": documents, "skipped": skipped, "quarantine": quarantine})
        return
    for batch in quarantined:
        show(batch_note(batch))
        print()
    in_full = [each for each in incidents if each is incidents[0] or each.rewrites_history]
    for incident in in_full:
        show_note(deployment, incident, in_full=False)
        print()
    for other in (each for each in incidents if each not in in_full):
        print(f"Also incident {other.id}, {other.partition}, {other.findings[0].sentence}")
    for skip in skipped:
        subject = f"{skip['table']}, {skip['column'] or 'rows'}, {skip['partition']}"
        decider = skip["decisions"][-1]["decider"]
        why = "a documented pattern" if decider == "rule:documented_pattern" else decider
        print(f"Skipped, because {why} explains it: {subject}")
    _print_next_steps(example, config, deployment.options)


def _print_next_steps(example: str, config: Path, flags: tuple[str, ...]) -> None:
    folder = config.parent
    serve = shlex.join(["dagster", "dev", "-w", str(folder / "workspace.yaml")])
    serve = f"DAGSTER_HOME={shlex.quote(str(folder.resolve()))} {serve}"
    is_default = folder == _FOLDER / "shop" and Path("workspace.yaml").exists()
    commands = {
        "Read the evidence": ["incidents", "show", "1"],
        "See every table's status": ["status"],
        "Write the health report": ["report", "--html", "health.html"],
    }
    print()
    for purpose, words in commands.items():
        print(f"{purpose}: {shlex.join([program(), *words, *flags])}")
    print(f"See it in Dagster: {'make ui' if is_default else serve}")
    print("Then open: http://127.0.0.1:3000/assets/drift_watch/incidents")
    if how := import_module(_module_of(example)).EXAMPLE.how_to_fix:
        print(f"To fix the source: {how}")


def _module_of(name: str) -> str:
    return f"drift_watch.examples.{name.replace('-', '_')}.definitions"


def _run(name: str, folder: Path) -> Path:
    """Install the example in `folder`, run its chapters, and return the path of its config."""
    from drift_watch.config.loading import load_config
    from drift_watch.examples.story import DATABASE
    from drift_watch.monitoring.records import DEPLOYMENT_STATES, deployment_state
    from drift_watch.orchestration.local_daemon import LocalDaemon, open_instance

    if name == "dbt" and not all(map(find_spec, ("dagster_dbt", "dbt", "dbt.adapters.duckdb"))):
        raise missing_extra(name)
    example: Example = import_module(_module_of(name)).EXAMPLE
    progress = console(stderr=True)
    logging.disable(logging.DEBUG)  # IO managers would chatter over the progress, and dbt too
    with redirect_stdout(io.StringIO()), progress.status("Loading the example's history") as status:
        config = _install(example, folder)
        with load_config(config).open_store().write() as tx:
            DEPLOYMENT_STATES.put(tx, deployment_state(tx).model_copy(update={"location": name}))
        with open_instance(str(folder.resolve())) as instance:
            if example.load_frames:
                example.load_frames(folder.resolve(), instance)
            definitions = example.definitions(folder.resolve())
            daemon = LocalDaemon(
                definitions, instance, name, lambda job: status.update(f"Running {job}")
            )
            progress.print("Profiling existing history", style="dim")
            results = daemon.settle()
            for chapter in example.chapters:
                progress.print(chapter.title, style="dim")
                if chapter.deliver:
                    chapter.deliver(folder / DATABASE)
                results.append(daemon.launch(chapter.job, chapter.partition, chapter.config))
                results += daemon.settle()
    for result in results:
        if not result.success:
            job = result.dagster_run.job_name
            progress.print(f"Run {result.run_id[:8]} of {job} failed.", style="red")
    progress.print()
    return config


def _install(example: "Example", folder: Path) -> Path:
    from drift_watch.config.loading import STORE_VARIABLE
    from drift_watch.examples.story import MARKER

    config, advice = folder / options.DEFAULT_CONFIG, "Give another --dir."
    with writing(folder, advice):
        if (folder / MARKER).exists():
            shutil.rmtree(folder)
        elif folder.exists() and any(folder.iterdir()):
            raise DriftWatchError(f"{folder} contains files that are not the demo's. {advice}")
        example.install(folder)
        (folder / "dagster.yaml").write_text(_DAGSTER_YAML)
        (folder / "definitions.py").write_text(_DEFINITIONS.format(module=_module_of(example.name)))
        (folder / "workspace.yaml").write_text(_WORKSPACE.format(name=example.name))
        if os.environ.get(STORE_VARIABLE):  # a shared store: keep apart from all else in it
            with config.open("a") as file:
                file.write(f"\ndeployment: demo-{uuid4().hex[:8]}\n")
    return config
