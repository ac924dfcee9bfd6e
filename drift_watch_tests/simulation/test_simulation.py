"""A few seeds of the simulation. `python -m drift_watch_tests.simulation` plays many.

It prints each failure as a test, which can be pasted here.
"""

import pytest

from drift_watch_tests.simulation import steps as s
from drift_watch_tests.simulation.known_faults import KNOWN_FAULTS
from drift_watch_tests.simulation.stories import generate, shrink
from drift_watch_tests.simulation.world import Simulator

pytestmark = pytest.mark.stories


@pytest.fixture(scope="module")
def simulator():
    with Simulator() as simulator:
        yield simulator


@pytest.mark.parametrize("seed", [0, 1, 4, 5, 6, 25])
def test_no_guarantee_breaks(simulator, seed):
    assert not simulator.play(*generate(seed, 100))


@pytest.mark.parametrize(("fault", "seed"), zip(KNOWN_FAULTS, [41, 9, 1, 2, 15], strict=True))
def test_a_fault_that_is_put_into_the_product_breaks_a_guarantee(simulator, fault, seed):
    setup, story = generate(seed, 100)
    simulator.play(setup, [], to_the_end=False)  # so that the deployment is made without it
    with KNOWN_FAULTS[fault]:
        assert any(each.guarantee.startswith("G") for each in simulator.play(setup, story))


@pytest.mark.parametrize("project", ["daily", "dbt, products unwatched"])
def test_ordinary_changes_open_no_incident(simulator, project):
    changes = [s.LateRows(), s.LoadProducts(more=1), s.Edit("revenue", "reworded"), s.Build()]
    day = [s.Night(), s.Load(), s.Build(), s.Schedule(), s.Settle()]
    assert not simulator.play(s.Setup(project), [*day, *changes, s.Settle(), *day])
    assert not simulator.product.incidents()


def test_a_story_is_the_same_after_another(simulator):
    def outcome(story):
        return simulator.play(s.Setup("daily"), story), simulator.product.incidents()

    story = [s.Night(), s.Load(fault="respelt"), s.Build(), s.Settle(), s.Answer("defect")]
    first = outcome(story)
    outcome([s.Load(fault="cents"), s.LoseStore(), s.Settle()])
    assert first[1]
    assert outcome(story) == first


def test_a_story_shrinks_to_the_steps_that_matter():
    def fails(story):
        return s.LoseStore() in story and any(getattr(step, "fault", None) for step in story)

    story = [s.Tick()] * 9 + [s.Load(5, "half", 3)] + [s.Work()] * 6 + [s.LoseStore(), s.Night()]
    assert shrink(story, fails) == [s.Load(fault="half"), s.LoseStore()]
