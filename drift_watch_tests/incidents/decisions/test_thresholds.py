import math

import pytest

from drift_watch.incidents.decisions import inputs
from drift_watch.incidents.decisions.actions import Thresholds
from drift_watch.incidents.decisions.tree import Answer, Tree
from drift_watch.lineage.logic import Quote

RUN = inputs.PeriodSummary(run="2026-03-14", rows=10)
QUESTIONS = {
    "scope": inputs.ScopeInput(before=RUN, after=RUN, patterns=()),
    "evidence": inputs.EvidenceInput(drift="", quote=Quote(file="a", line=1, text="a", use="join")),
    "conflict": inputs.ConflictInput(meaning="", current=RUN),
    "another_round": inputs.RoundInput(affected={}),
    "person": inputs.PersonInput(note="", reports=()),
}
CAUTIOUS = {
    "scope": "accept",
    "evidence": "accept",
    "conflict": "unresolved",
    "another_round": "continue",
    "person": "ask",
}


class Always:
    def __init__(self, value):
        self.value = value

    def name(self, question):
        return "always"

    def answer(self, question, bands):
        if isinstance(self.value, Exception):
            raise self.value
        return Answer(self.value)


def steps(decision, ordinary, strong=None, **thresholds):
    tree = Tree(Always(ordinary), Always(strong), Thresholds(**thresholds))
    return [(r.action, r.assumed) for r in tree.decide("subject", QUESTIONS[decision])]


def just_under(bound):
    return math.nextafter(bound, 0)


@pytest.mark.parametrize(
    ("decision", "answer", "action", "assumed"),
    [
        ("scope", "unexplained", "accept", False),
        ("scope", "explained", "skip", False),
        ("scope", "no_pattern", "escalate", False),
        ("evidence", 0.85, "accept", False),
        ("evidence", just_under(0.85), "escalate", False),
        ("evidence", 0.50, "escalate", False),
        ("evidence", just_under(0.50), "retry", False),
        ("conflict", 0.70, "unresolved", False),
        ("conflict", just_under(0.70), "escalate", False),
        ("conflict", 0.30, "escalate", False),
        ("conflict", just_under(0.30), "accept", False),
        ("another_round", 0.60, "continue", False),
        ("another_round", just_under(0.60), "continue", True),
        ("another_round", 0.30, "continue", True),
        ("another_round", just_under(0.30), "stop", False),
        ("person", 0.40, "ask", False),
        ("person", just_under(0.40), "ask", True),
        ("person", 0.15, "ask", True),
        ("person", just_under(0.15), "accept", False),
    ],
)
def test_both_sides_of_every_threshold_on_both_tiers(decision, answer, action, assumed):
    assert steps(decision, answer)[0] == (action, assumed)

    if unsure := {"scope": "no_pattern", "evidence": 0.6, "conflict": 0.5}.get(decision):
        second = (CAUTIOUS[decision], True) if action == "escalate" else (action, False)
        assert steps(decision, unsure, answer) == [("escalate", False), second]


@pytest.mark.parametrize("decision", QUESTIONS)
@pytest.mark.parametrize("answer", [TimeoutError("no reply"), 1.7, math.nan, "perhaps"])
def test_a_decider_that_fails_leads_to_the_cautious_action(decision, answer):
    assert steps(decision, answer) == [(CAUTIOUS[decision], True)]


def test_thresholds_can_be_changed():
    assert steps("evidence", 0.7, evidence={"high": 0.7}) == [("accept", False)]


def test_each_input_type_holds_its_slice_and_nothing_more():
    assert {decision: set(type(q).model_fields) for decision, q in QUESTIONS.items()} == {
        "scope": {"before", "after", "patterns"},
        "evidence": {"drift", "quote"},
        "conflict": {"meaning", "not_kept", "current", "step"},
        "another_round": {"affected"},
        "person": {"note", "reports"},
    }
