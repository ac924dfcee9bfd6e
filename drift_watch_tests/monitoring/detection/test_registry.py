from drift_watch.monitoring.detection.signals.columns import rows_with
from drift_watch.monitoring.metrics.metric import Description, Metric
from drift_watch.monitoring.metrics.registry import METRICS, gravity_of
from drift_watch_tests.monitoring.detection.histories import found, runs


def test_one_registration_gives_a_new_metric_its_findings(monkeypatch):
    def refunds(profile):
        return rows_with(profile.values, "refund".__eq__)

    refund_share = Metric(
        "refund_share",
        "values",
        describe=lambda change: Description(change.against_usual("of orders are refunds")),
        column_signals=lambda column: column.share_of("text", refunds),
        gravity=lambda _: "severe",
    )
    history = runs("if(i < if(d = 9, 160, 100), 'refund', 'sale') as kind", periods=10)
    assert found(history) == {}

    monkeypatch.setitem(METRICS, refund_share.name, refund_share)

    [finding] = found(history)[9]
    assert finding.sentence == "kind: 16% of orders are refunds (usually 10%)."
    assert (finding.metric, gravity_of(finding)) == ("refund_share", "severe")
    assert found(history, muted=frozenset({"values"})) == {}
