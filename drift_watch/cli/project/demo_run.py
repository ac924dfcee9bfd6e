"""Set an example up in a folder, and play its chapters."""

import io
import logging
import os
import shutil
from contextlib import redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from uuid import uuid4

from drift_watch.cli.output import console, writing
from drift_watch.config.loading import STORE_VARIABLE, load_config
from drift_watch.core.errors import DriftWatchError, missing_extra
from drift_watch.examples.story import DATABASE, MARKER, Example
from drift_watch.monitoring.records import SITES, site_of
from drift_watch.orchestration.local_daemon import LocalDaemon, open_instance

_DAGSTER_YAML = "telemetry:\n  enabled: false\nnux:\n  enabled: false\n"
_DEFINITIONS = """\
from pathlib import Path

from {module} import EXAMPLE

defs = EXAMPLE.definitions(Path(__file__).parent)
"""


def module_of(name: str) -> str:
    return f"drift_watch.examples.{name.replace('-', '_')}.definitions"


def run_demo(name: str, folder: Path) -> Path:
    """Install the example in `folder`, run its chapters, and return the path of its config."""
    if name == "dbt" and not all(map(find_spec, ("dagster_dbt", "dbt", "dbt.adapters.duckdb"))):
        raise missing_extra(name)
    example: Example = import_module(module_of(name)).EXAMPLE
    progress = console(stderr=True)
    logging.disable(logging.DEBUG)  # IO managers would chatter over the progress, and dbt too
    with redirect_stdout(io.StringIO()), progress.status("Loading the example's history") as status:
        config = _install(example, folder)
        with load_config(config).open_store().write() as tx:
            SITES.put(tx, site_of(tx).model_copy(update={"location": name}))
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


def _install(example: Example, folder: Path) -> Path:
    config = folder / "drift_watch.yaml"
    with writing(folder, "Give another --dir."):
        if (folder / MARKER).exists():
            shutil.rmtree(folder)
        elif folder.exists() and any(folder.iterdir()):
            raise DriftWatchError(
                f"{folder} holds files that are not the demo's. Give another --dir."
            )
        example.install(folder)
        (folder / "dagster.yaml").write_text(_DAGSTER_YAML)
        (folder / "definitions.py").write_text(_DEFINITIONS.format(module=module_of(example.name)))
        if os.environ.get(STORE_VARIABLE):  # a shared store: keep apart from all else in it
            with config.open("a") as file:
                file.write(f"\ndeployment: demo-{uuid4().hex[:8]}\n")
    return config
