"""An incident from its build to its last recheck, with a fault at one step of the way."""

from contextlib import contextmanager
from datetime import timedelta
from unittest.mock import patch

from drift_watch.core.state import tasks
from drift_watch.core.state.store import Store
from drift_watch.incidents.triage.triage import Triage
from drift_watch.orchestration import runs as our_runs
from drift_watch.orchestration.local_daemon import open_instance
from drift_watch_tests.integration.faults.killing import fuse
from drift_watch_tests.small_shop import Deployment, SmallShop

STAGES = ("scope", "evidence", "another_round", "conflict")
TASKS = ("profile", "triage", "compare", "rerun_checks", "publication", "measure", "fingerprint")


class LastingShop(SmallShop):
    """Its Dagster instance is on disk, so another process can take it up."""

    def __init__(self, folder):
        if (folder / "warehouse.duckdb").exists():
            Deployment.__init__(self, folder)
            self.feed, self.checks_run = {}, []
        else:
            super().__init__(folder)
            (folder / "dagster.yaml").write_text("telemetry: {enabled: false}")
        self.instance.dispose()
        self.instance = open_instance(str(folder))

    def restart(self):
        reports = {"revenue": {"owner": "finance"}}
        return self.wrap(self.user_definitions(), watch="orders", reports=reports)


@contextmanager
def before_each_commit(act):
    whole = Store.write

    @contextmanager
    def write(store):
        with whole(store) as tx:
            yield tx
            act(tx)

    with patch.object(Store, "write", write):
        yield


@contextmanager
def minutes_later():
    """Long enough for a run that is silent, or was never launched, to be taken for lost."""
    with (
        patch.object(our_runs, "SILENCE", timedelta()),
        patch.object(our_runs, "_LAUNCH_GRACE", timedelta()),
    ):
        yield


def settle_until(steps, folder):
    step = fuse(steps)
    for name in STAGES:
        whole = getattr(Triage, name)
        setattr(Triage, name, lambda triage, whole=whole: (whole(triage), step())[0])
    with before_each_commit(lambda _tx: step()), LastingShop(folder) as shop:
        shop.restart().settle()


def outcome(shop):
    """All that a fault must not change."""
    incident = shop.incident()
    with shop.store.read() as tx:
        left = tasks.find(tx, *TASKS)
    return {
        "state": (incident.state, incident.pending_reviews, len(incident.origin), left),
        "verdicts": {name: model.verdict for name, model in incident.trace.verdicts.items()},
        "decisions": [(decision.subject, decision.action) for decision in shop.decisions()],
        "rechecks": [
            (r.asset, r.comparison.result, {name: c.result for name, c in r.checks.items()})
            for r in incident.rechecks
        ],
        "impact": {name: bool(e.changed) for name, e in incident.impact.effects.items()},
        "badges": [shop.badge("orders", "drift"), shop.badge("revenue", "exposure")],
        "replay": shop.command("audit", "replay", "all"),
    }


def is_green(shop):
    return "passed" in (shop.badge("orders", "drift"), shop.badge("revenue", "exposure"))
