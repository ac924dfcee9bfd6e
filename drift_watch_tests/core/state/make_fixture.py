"""Write a small store of the present format, with a row in every table, by using the product.

    python -m drift_watch_tests.core.state.make_fixture

Run it once for each new format. The fixture of a released format never changes.
"""

import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from drift_watch.core.periods import now
from drift_watch.core.state.store import Store
from drift_watch.core.state.tables import FORMAT
from drift_watch.lineage.versions import digest_of
from drift_watch.monitoring.compiled_sql import CompiledSql, save_compiled
from drift_watch_tests.contracts.gate.checkout import Checkout
from drift_watch_tests.contracts.rollouts.test_worked_example import Legacy
from drift_watch_tests.incidents.decisions.models.provider import serving
from drift_watch_tests.incidents.decisions.models.test_in_dagster import CHAT, DOCUMENTED, agreeable
from drift_watch_tests.integration.edits import TAX, accept
from drift_watch_tests.rebuilt_shop import RebuiltShop
from drift_watch_tests.small_shop import SmallShop, day

FIXTURES = Path(__file__).with_name("fixtures")


def incidents(folder, url, patch):
    """One is restated and settled, one waits for its answers, and a third load awaits a run."""
    with SmallShop(folder) as shop, serving(patch) as provider:
        shop.store_url, provider.replies = url, [agreeable]
        route = {"owners": "platform", "email": "platform@example.com"}
        shop.start(
            location="shop",
            tables=DOCUMENTED,
            deciders={"ordinary": CHAT},
            alerts={"shadow": True, "routes": [route]},
            commitments=[{"table": "revenue", "indicator": "quality", "target": "95%"}],
        )
        shop.load(0, euro="eur")
        shop.settle()
        shop.answer("defect")
        shop.answer("restate", "revenue")
        shop.load(0, models=[])
        shop.settle()
        shop.command("restate", 1, "--name", "on call")
        shop.settle()
        shop.command("annotate", "orders", day(-3), "expected", "--note", "A sale")
        shop.load(1, factor=100)
        shop.settle()
        shop.load(2)
        shop.daemon.tick("drift_watch")


def quarantine(folder, url, _):
    with Checkout(folder) as checkout:
        checkout.start(store=url, deployment="gate")
        checkout.load(0)
        checkout.load(1, currency="eur")


def rollout(folder, url, patch):
    with Legacy(folder, patch) as legacy:
        patch.setenv("DRIFT_WATCH_STORE", url)
        config = folder / "drift_watch.yaml"
        config.write_text(config.read_text() + "deployment: legacy\n")
        legacy.up_to_the_notice()


def dbt_run(_folder, url, _):
    template = "select currency from {{ ref('orders') }}"
    model = CompiledSql(
        asset="staged",
        at=now(),
        sql="select currency from main.orders",
        file="models/staged.sql",
        template=template,
        deployed=digest_of(template),
    )
    with Store(url, "dbt").write() as tx:
        save_compiled(tx, [model])


def accepted_change(folder, url, patch):
    with RebuiltShop(folder, history=8) as shop:
        shop.store_url = url
        shop.settings = {"deployment": "accepted", "watch": ["orders"], "history_days": 10}
        shop.replace_all()
        shop.deploy()
        accept(shop, patch, *TAX)


def main():
    fixture = FIXTURES / f"{FORMAT}.sql"
    if fixture.exists():
        sys.exit(f"{fixture.name} exists. A new fixture is for a new format.")
    with tempfile.TemporaryDirectory() as root:
        for story in (incidents, quarantine, rollout, dbt_run, accepted_change):
            (folder := Path(root, story.__name__)).mkdir()
            with pytest.MonkeyPatch.context() as patch:
                story(folder, f"sqlite:///{root}/store.db", patch)
        with closing(sqlite3.connect(f"{root}/store.db")) as db:
            dump = "\n".join(db.iterdump())
    FIXTURES.mkdir(exist_ok=True)
    fixture.write_text(dump.replace(root, "") + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
