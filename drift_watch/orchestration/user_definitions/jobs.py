"""Keep the user's jobs, conditions and sensors from selecting our assets or firing on our runs."""

from collections.abc import Sequence
from functools import cache

import dagster as dg

from drift_watch.orchestration.checks.badges import DESCRIPTIONS, MEANING
from drift_watch.orchestration.checks.in_run import EVALUATED
from drift_watch.orchestration.compat import AssetGraph
from drift_watch.orchestration.compat.definitions import SELECTION_ERRORS, asset_graph
from drift_watch.orchestration.compat.rewriting import ConditionRewriter, ignoring_runs, rewritten
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.runs import OUR_JOBS, is_our_run

_ON_USERS_ASSETS = {*DESCRIPTIONS, EVALUATED} - {MEANING}


def ignoring_our_assets(
    wrapped: ProjectContext,
    steps: Sequence[dg.AssetsDefinition],
    checks: Sequence[dg.AssetsDefinition],
) -> dg.Definitions:
    """Return the user's definitions, changed only where they would see these assets or checks."""
    theirs = asset_graph(wrapped.definitions)
    our_assets = {key for step in steps for key in step.keys}
    our_checks = {spec.key for step in checks for spec in step.check_specs}

    @cache
    def merged() -> AssetGraph:
        return AssetGraph.from_assets([*theirs.assets_defs, *steps, *checks])

    def narrowed(given: dg.AssetSelection) -> dg.AssetSelection:
        """Badges go with the assets that a run builds, and so into no run of checks alone."""
        try:
            keys, meant = (given.resolve(each, allow_missing=True) for each in (merged(), theirs))
            if keys - our_assets != meant:  # as with `sinks`, now that a table has a profile below
                own_checks = dg.AssetSelection.checks(*sorted(given.resolve_checks(theirs, True)))
                given, keys = dg.AssetSelection.assets(*sorted(meant)) | own_checks, meant
            check_keys = given.resolve_checks(merged(), True) if keys <= our_assets else set()
        except SELECTION_ERRORS:
            return given  # it is one that only the daemon can resolve, across code locations
        if assets := keys & our_assets:
            given -= dg.AssetSelection.assets(*sorted(assets))
        if badges := check_keys & our_checks:
            given -= dg.AssetSelection.checks(*sorted(badges))
        return given

    ignored = {
        # Another code location may build it, and give it any of them.
        node.key: {dg.AssetCheckKey(node.key, name) for name in _ON_USERS_ASSETS}
        for node in wrapped.nodes.values()
        if not node.is_materializable
    }
    for key in our_checks:
        ignored.setdefault(key.asset_key, set()).add(key)
    conditions = ConditionRewriter(theirs, ignored)
    return rewritten(
        wrapped.definitions, asset=conditions.asset, selection=narrowed, asset_job=conditions.job
    )


def ignoring_our_runs(definitions: dg.Definitions) -> dg.Definitions:
    """Return the definitions with run status sensors that skip our runs, but of jobs they name.

    Listing the user's jobs in `monitored_jobs` would not do, as it may watch other code locations.
    """

    def is_ignored(run: dg.DagsterRun, monitored: set[str]) -> bool:
        return is_our_run(run) and run.job_name not in OUR_JOBS & monitored

    return rewritten(definitions, sensor=lambda given: ignoring_runs(given, is_ignored))
