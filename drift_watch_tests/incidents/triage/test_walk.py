from dataclasses import replace

from drift_watch.incidents.decisions.actions import Thresholds
from drift_watch.incidents.decisions.rules import RuleDecider
from drift_watch.incidents.decisions.tree import Answer, Tree
from drift_watch.incidents.triage.evidence import MAX_QUOTES, AnalyzerEvidence
from drift_watch.incidents.triage.walk import Walk
from drift_watch.lineage.analyzer import ColumnAnalyzer
from drift_watch.lineage.code import Sql
from drift_watch.lineage.graph import LineageGraph, LineageNode
from drift_watch.lineage.logic import Reach

CURRENCY = Reach(columns=("currency",))


class Overruled(RuleDecider):
    def __init__(self, **answers):
        self.answers = answers

    def answer(self, question, bands):
        if question.decision in self.answers:
            return Answer(self.answers[question.decision])
        return super().answer(question, bands)


def walk(models, decider=None, reach=CURRENCY, worker=ColumnAnalyzer):
    """`models` maps each name to its parents and its SQL, or None if it has no source."""
    nodes = [LineageNode("orders", table=("orders",), columns=("id", "currency", "amount"))]
    for name, (parents, sql) in models.items():
        code = {"code": lambda sql=sql: Sql(sql, "model.sql")} if sql else {}
        nodes.append(LineageNode(name, tuple(parents.split()), (name,), **code))
    graph, decider = LineageGraph(nodes), decider or RuleDecider()
    result = Walk(
        graph,
        AnalyzerEvidence(worker(graph, {})),
        Tree(decider, decider, Thresholds()),
        "orders",
        reach,
        "",
    )
    while not result.is_over:
        result.gather_evidence()
        result.decide_another_round()
    return result


def verdicts(result):
    return {name: model.verdict for name, model in result.trace().verdicts.items()}


def test_a_no_at_evidence_hands_the_drift_to_the_model_behind():
    result = walk(
        {
            "staged": ("orders", "select id, currency as code from orders"),
            "joined": ("staged", "select id from staged join (select 1 as c) on c = code"),
            "reader": ("joined", "select count(*) as n\nfrom joined"),
            "ids": ("staged", "select id from staged"),
            "behind_ids": ("ids", "from ids"),
        }
    )

    assert verdicts(result) == {
        "staged": "carries",
        "ids": "clear",
        "joined": "exposed",
        "reader": "exposed",
    }
    assert result.trace().verdicts["reader"].quotes[0].text == "from joined"
    assert (result.trace().rounds, result.trace().unreached) == (3, ("behind_ids",))
    assert [d.action for d in result.decisions] == [
        "retry",
        "continue",
        "accept",
        "continue",
        "accept",
        "stop",
    ]


def test_an_aggregate_passes_on_only_the_outputs_computed_from_it():
    result = walk(
        {
            "summed": (
                "orders",
                "select id, sum(amount) as total, count(*) as n from orders group by id",
            ),
            "totals": ("summed", "select total from summed"),
            "counts": ("summed", "select n from summed"),
        },
        reach=Reach(columns=("amount",)),
    )
    assert verdicts(result) == {"summed": "exposed", "counts": "clear", "totals": "carries"}


def test_a_model_reached_again_along_a_longer_path_is_evaluated_again():
    result = walk(
        {
            "a": ("orders", "select id, currency from orders"),
            "b": ("a", "select id from a where currency = 'EUR'"),
            "both": ("orders b", "select orders.amount from orders join b using (id)"),
            "last": ("both", "select amount from both"),
        }
    )
    assert verdicts(result) == {
        "a": "carries",
        "both": "exposed",
        "b": "exposed",
        "last": "exposed",
    }
    assert result.trace().rounds == 4


def test_logic_that_cannot_be_read_is_assumed_and_the_walk_goes_on():
    result = walk(
        {
            "sourceless": ("orders", None),
            "templated": ("orders", "select * from {{ ref('orders') }} where"),
            "misnamed": ("orders", "select 1 as one from orders_v2"),
            "behind": ("sourceless", "select 1 as one from sourceless"),
        }
    )
    assert verdicts(result) == dict.fromkeys(["misnamed", "sourceless", "templated"], "assumed") | {
        "behind": "exposed"
    }


def test_rejected_quotes_clear_a_model_only_if_the_parser_finds_no_use():
    many = " and\n".join(f"currency <> '{n}'" for n in range(MAX_QUOTES + 1))
    result = walk(
        {
            "shows": ("orders", "select currency from orders where currency > ''"),
            "filters": ("orders", "select id from orders where currency > ''"),
            "filters_often": ("orders", f"select currency from orders where {many}"),
            "ignores": ("orders", "select id from orders"),
        },
        Overruled(evidence=0.1),
    )
    assert verdicts(result) == {
        "filters": "assumed",
        "filters_often": "assumed",
        "ignores": "clear",
        "shows": "carries",
    }
    assert sum(d.subject.startswith("filters_often") for d in result.decisions) == MAX_QUOTES


def test_deciders_that_stay_unsure_make_a_model_assumed():
    result = walk({"shows": ("orders", "select currency from orders")}, Overruled(evidence=0.6))
    assert verdicts(result) == {"shows": "assumed"}
    assert result.decisions[1].slice["source"] == "select currency from orders"


def test_a_quote_that_is_not_in_the_source_is_rejected_without_asking():
    class Fibber(ColumnAnalyzer):
        def read(self, model, drifting):
            reading = super().read(model, drifting)
            return replace(
                reading, quotes=(reading.quotes[0].model_copy(update={"text": "made up"}),)
            )

    result = walk({"model": ("orders", "select id from orders where currency = ''")}, worker=Fibber)

    assert verdicts(result) == {"model": "assumed"}
    assert [d.decision for d in result.decisions] == ["another_round"]
    assert result.trace().false_quotes[0].text == "made up"


def test_dependants_left_by_an_early_stop_are_not_checked():
    chain = {"a": ("orders", "from orders"), "b": ("a", "from a"), "c": ("b", "from b")}
    assert walk(chain, Overruled(another_round=0.0)).trace().unchecked == ("b", "c")
    assert walk(chain, Overruled(another_round=1.0)).trace().rounds == 3
