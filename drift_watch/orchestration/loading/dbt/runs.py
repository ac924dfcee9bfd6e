"""Save the SQL that each dbt run compiled. A deployed manifest has none."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import dagster as dg

from drift_watch.core.errors import DriftWatchError, describe
from drift_watch.core.periods import now
from drift_watch.core.state.timeout import with_timeout
from drift_watch.lineage.dbt.run_artifacts import CompiledModel, built_in, compiled_in
from drift_watch.lineage.versions import digest_of
from drift_watch.monitoring.compiled_sql import CompiledSql, save_compiled
from drift_watch.orchestration.compat.dbt import is_listened_to, kept_with, when_ended
from drift_watch.orchestration.compat.definitions import dbt_invocation
from drift_watch.orchestration.compat.rewriting import with_metadata
from drift_watch.orchestration.context import ProjectContext, wrapped_around
from drift_watch.orchestration.loading.dbt import targets
from drift_watch.orchestration.materializations import FULL_REFRESH_KEY
from drift_watch.warehouse.adapters.dbt_profile import dbt_option

E = TypeVar("E")
_Context = dg.AssetExecutionContext | dg.OpExecutionContext
_SAVING_SECONDS = 10
_TRUE = ("1", "true", "t", "yes", "y", "on")  # to dbt
_BUILDING = ("build", "run", "seed", "snapshot", "clone", "retry")
_OTHER_COMMANDS = ("compile", "docs", "list", "ls", "run-operation", "show", "source", "test")
_NAMING = ("--target", "-t", "--profile", "--profiles-dir", "--target-path", "--log-path")


def save_dbt_run(context: _Context, events: Iterable[E]) -> Iterator[E]:
    """Yield the events of a dbt run, and save its compiled SQL to drift-watch's store.

    `with_drift_watch` does this for `@dbt_assets` and `DbtProjectComponent`. Call it where dbt is
    run in another way, as in an op. `events` is `dbt.cli(...).stream()`, with anything chained to
    it. If the SQL cannot be saved, that is logged and the run goes on.
    """
    if (invocation := dbt_invocation(events)) is None and not is_listened_to():
        context.log.warning("save_dbt_run saves nothing unless it is given dbt's own .stream().")
    runs = DbtRuns(context)
    if invocation is not None:
        runs.add(invocation)
    try:
        yield from map(runs.marked, events)
    finally:
        runs.save()


class DbtRuns:
    """The dbt commands of one step that build something. No method raises."""

    def __init__(self, context: _Context, wrapped: ProjectContext | None = None) -> None:
        self._context = context
        self._wrapped = wrapped
        self._runs: list[_Run] = []

    def add(self, invocation: Any) -> None:
        """Take note of a command that has begun, and save its SQL when it ends."""
        with _only_logged(self._context, "follow this dbt command"):
            given = invocation.context
            is_another_runs = given is not None and given.run.run_id != self._context.run.run_id
            if not is_another_runs and _command(invocation.process.args) in _BUILDING:
                self._runs.append(kept_with(invocation, partial(self._follow, invocation)))

    def save(self) -> None:
        """Save what has not been. A command that was interrupted has built some models too."""
        for run in self._runs:
            run.save()

    def marked(self, event: Any) -> Any:
        """The event, with what drift-watch must know of its build. For most that is nothing."""
        if isinstance(event, dg.Output | dg.AssetMaterialization | dg.MaterializeResult):
            with _only_logged(self._context, "record how this model was built"):
                given = (event.metadata or {}).get("unique_id")
                unique_id = str(getattr(given, "value", given))
                run = next((r for r in reversed(self._runs) if r.may_have_built(unique_id)), None)
                if marks := run.marks_of(unique_id) if run else self._target_marks:
                    return with_metadata(event, marks)
        return event

    def mark_outputs(self) -> None:
        """The same for a function that yields no events, and leaves them to Dagster."""
        with _only_logged(self._context, "record how these models were built"):
            for output in self._context.selected_output_names if self._target_marks else ():
                self._context.add_output_metadata(self._target_marks, output)

    @property
    def _target_marks(self) -> dict[str, str]:
        return self._runs[-1].target_marks if self._runs else {}

    def _follow(self, invocation: Any) -> "_Run":
        wrapped = self._wrapped or wrapped_around(set(invocation.manifest.get("nodes", ())))
        run = _Run(self._context, wrapped, invocation)
        when_ended(invocation, run.save)
        if self._runs and _command(invocation.process.args) == "retry":  # it takes their options
            run.target_marks = self._target_marks
        elif wrapped:
            with _only_logged(self._context, "identify this run's target"):
                run.target_marks = _marks_of_target(self._context, wrapped, invocation)
        return run


class _Run:
    def __init__(self, context: _Context, wrapped: ProjectContext | None, invocation: Any) -> None:
        self.target_marks: dict[str, str] = {}
        self._context = context
        self._wrapped = wrapped
        self._began = now()
        self._nodes = invocation.manifest.get("nodes", {})
        self._project = invocation.project_dir
        self._folder = self._project / dbt_option("TARGET_PATH", invocation.target_path)
        self._built: set[str] | None = None  # until it has ended
        self._process = invocation.process
        # Those of an earlier command in the same folder. `save_dbt_run` may come too late to tell.
        self._earlier_results = self._results_written() if self._process.poll() is None else None
        is_asked = not {"--full-refresh", "-f"}.isdisjoint(self._process.args)
        is_set = (dbt_option("FULL_REFRESH") or "").strip().lower() in _TRUE
        self._is_full_refresh = is_asked or is_set

    def may_have_built(self, unique_id: str) -> bool:
        return self._built is None or unique_id in self._built

    def marks_of(self, unique_id: str) -> dict[str, Any]:
        config = self._nodes.get(unique_id, {}).get("config", {})
        is_refreshed = (
            self._is_full_refresh
            and targets.OTHER_TARGET_KEY not in self.target_marks  # which refreshed another table
            and config.get("materialized") == "incremental"
            and config.get("full_refresh") is not False
        )
        return self.target_marks | ({FULL_REFRESH_KEY: True} if is_refreshed else {})

    def save(self) -> None:
        if self._built is not None or self._process.poll() is None:
            return
        self._built = set()
        with _only_logged(self._context, "save this run's SQL"):
            if self._results_written() in (None, self._earlier_results):
                if self._process.returncode == 0:
                    raise DriftWatchError(f"dbt wrote no run_results.json in {self._folder}.")
                return  # dbt stopped before it built anything, and has said why
            self._built = built_in(self._folder)
            if self._built:  # or it only ran tests
                compiled = list(compiled_in(self._folder, self._built, self._project))
                with_timeout(partial(self._store, self._built, compiled), _SAVING_SECONDS)

    def _results_written(self) -> int | None:
        file = self._folder / "run_results.json"
        return file.stat().st_mtime_ns if file.exists() else None

    def _store(self, built: set[str], models: list[CompiledModel]) -> None:
        if (wrapped := self._wrapped or wrapped_around(built)) is None:
            problem = "None of its models is an asset that with_drift_watch has wrapped."
            raise DriftWatchError(problem)
        if self.target_marks:
            targets.request_profiles(wrapped)
        compiled = [
            CompiledSql(
                asset=name,
                at=self._began,
                sql=model.sql,
                file=model.file,
                template=model.template,
                deployed=digest_of(wrapped.dbt.resources[name].raw_code),
            )
            for model in models
            if (name := wrapped.dbt.names.get(model.unique_id))
        ]
        if compiled:
            wrapped.project.store.commit(save_compiled, compiled)


def _command(arguments: Sequence[str]) -> str | None:
    """Such as `build`. Options may come before it, and a target may be called `test`."""
    words = (word for before, word in pairwise(arguments) if before not in _NAMING)
    return next((word for word in words if word in (*_BUILDING, *_OTHER_COMMANDS)), None)


def _marks_of_target(context: _Context, wrapped: ProjectContext, invocation: Any) -> dict[str, str]:
    """Metadata for the run's events, if its target is not the one that is read, or was in doubt."""
    if elsewhere := targets.other_target(wrapped, invocation.project_dir, invocation.process.args):
        return {targets.OTHER_TARGET_KEY: elsewhere}
    doubt = targets.ruled_out_target(wrapped, invocation.project_dir, context.selected_asset_keys)
    return {targets.RULED_OUT_KEY: doubt} if doubt else {}


@contextmanager
def _only_logged(context: _Context, action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # noqa: BLE001 - no fault of ours may fail the user's run
        context.log.warning(f"drift-watch could not {action}. {describe(error)}")
