"""For the command line: load the user's Dagster project as `dagster dev` would."""

import os
import sys
import traceback
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

import dagster as dg

from drift_watch.config.loading import STORE_VARIABLE, load_config, load_dotenv
from drift_watch.config.schema import DriftWatchConfig
from drift_watch.core.errors import DriftWatchError, describe
from drift_watch.orchestration.compat.components import keeping_their_state
from drift_watch.orchestration.compat.definitions import asset_graph, definitions_in
from drift_watch.orchestration.context import ProjectContext, wrapped_in
from drift_watch.orchestration.inspection.locating import Target
from drift_watch.orchestration.loading.resolve import ProjectResolver

_IN_DEV = "DAGSTER_IS_DEV_CLI"
_OF_A_DEPLOYMENT = ("DAGSTER_CLOUD_DEPLOYMENT_NAME", STORE_VARIABLE)
_MOST_CHARACTERS = 600


class ProjectError(DriftWatchError):
    """The user's own code failed while it was being loaded."""


class LoadedProject(NamedTuple):
    context: ProjectContext
    file: Path  # that has the definitions
    name: str  # of the variable or function that gives them


def load_project(target: Target, *, is_in_dev: bool = False) -> LoadedProject:
    """Import the user's project. It is taken to be in development, unless a deployment shows."""
    is_in_dev = is_in_dev or not any(map(os.environ.get, _OF_A_DEPLOYMENT))
    load_dotenv(overrides=is_in_dev)
    # dagster-dbt looks for dbt on the PATH, and this environment may not be activated.
    os.environ["PATH"] = f"{os.environ.get('PATH', '')}{os.pathsep}{Path(sys.executable).parent}"
    # For the rest of the command, as a dbt translator of the user's is called again later.
    for noise in (dg.BetaWarning, dg.PreviewWarning, DeprecationWarning):
        warnings.simplefilter("ignore", noise)
    is_ours = is_in_dev and _IN_DEV not in os.environ
    os.environ |= {_IN_DEV: "1"} if is_ours else {}
    try:
        with (
            redirect_stdout(sys.stderr),
            keeping_their_state(),
            dg.DagsterInstance.ephemeral(),  # which a component may keep its state in
        ):
            file, name, definitions = _chosen(target)
            wrapped = wrapped_in(definitions)
            if wrapped is None:
                dg.Definitions.validate_loadable(definitions)
    except (Exception, SystemExit) as error:  # noqa: BLE001 - it is the user's code
        raise _explained(target, error) from None
    finally:
        if is_ours:
            del os.environ[_IN_DEV]
    if not (wrapped or asset_graph(definitions).get_all_asset_keys()):
        raise DriftWatchError(f"{target} has no assets yet. Add some, and run this again.")
    everything = load_config(DriftWatchConfig(watch=("*",)))
    return LoadedProject(wrapped or ProjectResolver(everything, definitions).resolve(), file, name)


def _chosen(target: Target) -> tuple[Path, str, dg.Definitions]:
    file, found = definitions_in(target.place, target.working_directory.resolve())
    is_plain = "defs" in found or len(found) != 1
    name = target.attribute or ("defs" if is_plain else next(iter(found)))
    if name not in found:
        others = f" It has {', '.join(found)}: write {target.place}:NAME." if found else ""
        raise DriftWatchError(f"{target.place} has no Definitions called {name}.{others}")
    chosen = found[name]
    return file, name, chosen if isinstance(chosen, dg.Definitions) else chosen()


def _explained(target: Target, error: BaseException) -> DriftWatchError:
    """Dagster wraps an error in its own, so the first cause is the one to show."""
    chain = [error]
    while (cause := chain[-1].__cause__) and cause not in chain:
        chain.append(cause)
    if ours := next((each for each in chain if isinstance(each, DriftWatchError)), None):
        return ours
    first, here = chain[-1], Path.cwd()
    places = [(f.filename, f.lineno) for e in chain for f in traceback.extract_tb(e.__traceback__)]
    is_in_our_code = bool(places) and Path(places[-1][0]).is_relative_to(Path(__file__).parents[2])
    if is_in_our_code:
        return DriftWatchError(f"drift-watch failed to read {target}: {describe(first)}")
    text = " ".join(str(first).split())[:_MOST_CHARACTERS]
    if isinstance(first, SyntaxError):
        places, text = [*places, (first.filename or "", first.lineno)], first.msg
    files = [(Path(name).resolve(), line) for name, line in places if not name.startswith("<")]
    own = [(f, n) for f, n in files if f.is_relative_to(here) and "site-packages" not in f.parts]
    where = f"{own[-1][0].relative_to(here)}, line {own[-1][1]}: " if own else ""
    return ProjectError(
        f"Your project, {target}, cannot be loaded: {where}{type(first).__name__}:"
        f" {text.rstrip('.')}. Dagster would stop at the same error."
    )


def users_instance() -> dg.DagsterInstance:
    """Open the instance that DAGSTER_HOME names, or else an empty one."""
    try:
        has_home = os.environ.get("DAGSTER_HOME")
        return dg.DagsterInstance.get() if has_home else dg.DagsterInstance.ephemeral()
    except Exception as error:  # noqa: BLE001 - its storage may be of any kind
        raise DriftWatchError(f"DAGSTER_HOME cannot be opened: {describe(error)}") from None
