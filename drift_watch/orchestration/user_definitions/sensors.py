"""Keep the user's run status sensors from firing on our runs."""

import dagster as dg

from drift_watch.orchestration.compat.rewriting import ignoring_runs, rewritten
from drift_watch.orchestration.sensors.batches import OUR_JOBS, is_our_run


def ignoring_our_runs(definitions: dg.Definitions) -> dg.Definitions:
    """Return the definitions with run status sensors that skip our runs, but of jobs they name.

    Listing the user's jobs in `monitored_jobs` would not do, as it may watch other code locations.
    """

    def is_ignored(run: dg.DagsterRun, monitored: set[str]) -> bool:
        return is_our_run(run) and run.job_name not in OUR_JOBS & monitored

    return rewritten(definitions, sensor=lambda given: ignoring_runs(given, is_ignored))
