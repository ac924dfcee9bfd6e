import pytest

from drift_watch.core.periods import now
from drift_watch.incidents.decisions import inputs
from drift_watch.incidents.decisions.actions import Thresholds
from drift_watch.incidents.decisions.rules import RuleDecider
from drift_watch.incidents.decisions.tree import Tree
from drift_watch.monitoring.detection.calendar.patterns import Pattern
from drift_watch.monitoring.meaning.steps import LevelStep
from drift_watch.warehouse.profiling.profile import ColumnProfile

TREE = Tree(RuleDecider(), RuleDecider(), Thresholds())


def run(rows=1000, **column):
    return inputs.PeriodSummary(
        run="a", rows=rows, column=ColumnProfile(**column) if column else None
    )


@pytest.mark.parametrize(
    ("rows", "action"),
    [
        (2800, "skip"),
        (2000, "skip"),
        (1999, "accept"),
        (4000, "skip"),
        (4001, "accept"),
        (690, "accept"),
    ],
)
def test_a_pattern_explains_only_its_own_direction_and_size(rows, action):
    black_friday = {
        "name": "Black Friday",
        "from": "2025-11-28",
        "direction": "up",
        "percent": [100, 300],
    }
    question = inputs.ScopeInput(before=run(), after=run(rows), patterns=(Pattern(**black_friday),))
    assert [record.action for record in TREE.decide("rows", question)] == [action]


@pytest.mark.parametrize(
    ("meaning", "step", "actions", "assumed"),
    [
        ("Never negative.", None, ["unresolved"], False),
        ("What was charged.", 1.19, ["accept"], False),
        ("Total, excluding tax", 1.19, ["escalate", "unresolved"], True),
        ("Total, excluding tax", None, ["accept"], False),
    ],
)
def test_conflict_is_sure_only_of_what_it_can_prove(meaning, step, actions, assumed):
    current = run(kind="number", min=-1, mean=119)
    question = inputs.ConflictInput(meaning=meaning, current=current, step=LevelStep(factor=step))

    records = TREE.decide("column", question)

    assert ([record.action for record in records], records[-1].assumed) == (actions, assumed)


@pytest.mark.parametrize(
    ("published", "answer", "action"),
    [(now(), 1, "ask"), ("unknown", 0.275, "ask"), ("not yet", 0, "accept")],
)
def test_an_unknown_publication_date_is_unsure(published, answer, action):
    reports = (inputs.ReportPublication(report="revenue", published=published),)
    [record] = TREE.decide("incident", inputs.PersonInput(note="", reports=reports))
    assert (record.answer, record.action) == (answer, action)
