"""A SQL rule is stopped at the configured limit, wherever it runs."""

from drift_watch.orchestration.context import wrapped_in
from drift_watch.orchestration.gate import rollouts
from drift_watch_tests.contracts.gate.checkout import FIELDS, orders_of
from drift_watch_tests.contracts.gate.test_on_every_engine import sql_rule
from drift_watch_tests.contracts.writing import saved
from drift_watch_tests.small_shop import day, outcome_of

ENDLESS = f"quality: [{sql_rule('select sum(hash(range)) from range(1e14::bigint)')}]"


def test_in_contract_gate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "drift_watch.yaml").write_text("watch: '*'\nwarehouse: {timeout_seconds: 0.2}")
    (tmp_path / "b.csv").write_text("n\n1\n")
    saved(tmp_path / "c.yaml", "{name: n}", table=ENDLESS)

    code, result = outcome_of("contract", "gate", "c.yaml", "b.csv")

    assert code == 1
    assert "limit of 0.2 s" in result["violations"][0]["message"]


def test_in_a_rollouts_replay(checkout):
    saved(checkout.contract, *FIELDS, table=ENDLESS)
    checkout.create("orders", orders_of(day(0)))
    wrapped = wrapped_in(checkout.start(warehouse={"timeout_seconds": 0.5}).definitions)

    replay = rollouts._replay(wrapped, checkout.instance, "orders", 1, ())

    assert "limit of 0.5 s" in replay.held[day(0)]
