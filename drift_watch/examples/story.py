"""What the demo needs from an example: a folder to live in, and the runs that tell its story."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import dagster as dg

FOLDER_VARIABLE = "DRIFT_WATCH_DEMO_DIR"
DEFAULT_FOLDER = Path(".drift-watch")
DATABASE = "warehouse.duckdb"
MARKER = ".drift-watch-example"  # in a folder that the demo may empty


@dataclass(frozen=True)
class Chapter:
    title: str
    job: str
    partition: str | None = None
    config: dict[str, object] | None = None
    deliver: Callable[[Path], None] | None = None  # given the database, before the job


@dataclass(frozen=True)
class Example:
    name: str
    load_history: Callable[[Path], None]  # into the database file that it is given
    definitions: Callable[[Path], dg.Definitions]  # for the project in that folder
    chapters: tuple[Chapter, ...]
    load_frames: Callable[[Path, dg.DagsterInstance], None] | None = None  # pandas assets' past
    builds_on: str | None = None  # an example whose files it has too
    how_to_fix: str = ""  # its source, which the demo prints

    def install(self, folder: Path) -> None:
        """Make `folder` a project: a config, its SQL, and a database with history."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / MARKER).touch()
        code = shutil.ignore_patterns("*.py", "__pycache__")
        for name in filter(None, (self.builds_on, self.name)):
            files = Path(__file__).with_name(name.replace("-", "_"))
            shutil.copytree(files, folder, ignore=code, dirs_exist_ok=True)
        draft = folder / f"draft-{os.getpid()}.duckdb"  # so that nobody finds half a database
        self.load_history(draft)
        draft.replace(folder / DATABASE)

    def for_dagster(self) -> dg.Definitions:
        """Return the definitions for the UI: where the demo left off, or at the story's start."""
        folder = Path(os.environ.get(FOLDER_VARIABLE, DEFAULT_FOLDER)).resolve() / self.name
        if not (folder / DATABASE).exists():
            self.install(folder)
        return self.definitions(folder)
