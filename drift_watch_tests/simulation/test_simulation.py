"""A few seeds of the simulation. `python -m drift_watch_tests.simulation` plays many.

It prints each failure as a test, which can be pasted here.
"""

from unittest.mock import patch

import pytest

from drift_watch.monitoring.records import Materialization
from drift_watch_tests.simulation import steps as s
from drift_watch_tests.simulation.stories import generate, shrink
from drift_watch_tests.simulation.world import Simulator

pytestmark = pytest.mark.stories


@pytest.fixture(scope="module")
def simulator():
    with Simulator() as simulator:
        yield simulator


@pytest.mark.parametrize("seed", [0, 1, 4, 243, 266, 362, 963])
def test_no_guarantee_breaks(simulator, seed):
    assert not simulator.play(*generate(seed, 100))


# Each is a fault that is put into the product, with a project and a story that show it.
SABOTAGE = {
    "a build is a moment": (
        patch.object(Materialization, "began", property(lambda build: build.at)),
        "daily",
        [
            *(s.Load(fault="half"), s.Build("staged"), s.Settle()),
            *(s.Build("revenue", is_slow=True), s.Advance(moments=2)),
            *(s.FixSources(), s.Build("staged"), s.Settle(), s.Advance(moments=16), s.Tick()),
        ],
    ),
    "a failed step has written nothing": (
        patch("drift_watch.orchestration.sensors.unfinished._unfinished_in", return_value=()),
        "daily",
        [s.Load(is_slow=True), s.Abort(), s.Settle()],
    ),
    "rows with no time are not counted": (
        patch("drift_watch.monitoring.profiling.read_undated", return_value=[]),
        "daily",
        [s.Load(fault="null_time"), s.Settle()],
    ),
    "a period is not compared with its last version": (
        patch("drift_watch.monitoring.revisions.periods.Versions._former", return_value=None),
        "dbt",
        [s.Edit("orders", "scaled"), s.Build(), s.Settle()],
    ),
    "an open incident takes in a later edit": (
        patch("drift_watch.incidents.triage.triage.LaterCauses.came_after", return_value=False),
        "dbt",
        [
            *(s.Edit("stg_orders", "filtered"), s.Build(), s.Settle()),
            *(s.Edit("orders", "scaled", keeps_others=True), s.Build(), s.Settle()),
        ],
    ),
    "a new store knows nothing": (
        patch("drift_watch.orchestration.sensors.main.take_over"),
        "daily",
        [s.Load(5, "respelt"), s.Build(ago=5), s.Settle(), s.LoseStore(), s.Settle()],
    ),
}


@pytest.mark.parametrize(("fault", "project", "story"), SABOTAGE.values(), ids=SABOTAGE)
def test_a_fault_in_the_product_breaks_a_guarantee(simulator, fault, project, story):
    assert not simulator.play(s.Setup(project), story, to_the_end=False)
    with fault:
        broken = simulator.play(s.Setup(project), story, to_the_end=False)
    assert any(each.guarantee.startswith("G") for each in broken)


# What long runs have found, each as a short story.
FOUND = {
    "the exposure badge of a table that has gone": (
        "dbt",
        [s.Drop("orders"), s.Schedule(), s.Settle()],
    ),
    "a table that has gone, before the catalog is read": (
        "daily",
        [s.Drop("orders"), s.Schedule(), s.Tick()],
    ),
    "a revision behind rows that came back": (
        "dbt",
        [
            *(s.Edit("orders", "scaled"), s.Build("orders", is_slow=True), s.Abort(), s.Settle()),
            *(s.Build(), s.Settle()),
        ],
    ),
    "an accepted change that reaches a table later": (
        "daily, staged watched",
        [s.Load(fault="respelt"), s.Settle(), s.Answer("not_defect"), s.Build(), s.Settle()],
    ),
    "a day that was replaced before it was read, beside two that were not": (
        "dbt, view",
        [s.Load(fault="respelt", days=3), s.Build(), s.Load(fault="cents"), s.Settle()],
    ),
    "the same, where the source is fixed well before the rebuild": (
        "dbt, view",
        [
            *(s.Load(fault="respelt", days=3), s.Build(), s.Load(), s.Settle()),
            *(s.FixSources(), s.Schedule(), s.Settle()),
        ],
    ),
    "a partition that was read before its first build": (
        "daily, staged watched",
        [
            *(s.Night(), s.Load(), s.Night(), s.Load(), s.Build(), s.Settle()),
            *(s.Load(2, "half"), s.Build("staged", ago=2), s.FixSources(), s.Settle()),
        ],
    ),
    "a revert, in a day that late rows came to with the edit": (
        "dbt",
        [s.LateRows(), s.Edit("orders", "scaled"), s.Build(), s.Settle()],
    ),
    "an edit whose triage waits until a lookup table has gone wrong": (
        "dbt, view",
        [
            *(
                s.Edit("stg_orders", "scaled"),
                s.Build(),
                s.Schedule(),
                s.Tick(),
                s.Work(),
                s.Work(),
            ),
            *(s.LoadProducts("duplicated"), s.Build(), s.Settle()),
        ],
    ),
    "a fault in one of the days that an edit has revised": (
        "daily, staged watched",
        [
            *(s.Edit("staged", "filtered"), s.Build(ago=7, days=3), s.Load(fault="cents")),
            *(s.Build(), s.FixSources(), s.Settle()),
        ],
    ),
    "a filter that moves to another model": (
        "dbt",
        [
            *(s.Edit("orders", "filtered"), s.Build(), s.Settle()),
            *(s.Edit("stg_orders", "filtered"), s.Build(), s.Settle()),
        ],
    ),
    "an edit that the rows of another hide in some days": (
        "dbt",
        [
            *(s.Edit("stg_orders", "filtered"), s.Build(), s.Settle()),
            *(s.Edit("orders", "filtered", keeps_others=True), s.Build(), s.Settle()),
            *(s.Edit("orders", "scaled", keeps_others=True), s.Build(), s.Settle()),
        ],
    ),
    "an edit that is built just after another is accepted": (
        "dbt, view",
        [
            *(s.Edit("stg_orders", "scaled"), s.Build()),
            *(s.Edit("orders", "scaled", keeps_others=True), s.Settle()),
            *(s.Build(), s.Answer("not_defect"), s.Settle()),
        ],
    ),
    "old partitions that lose a third of their rows on the first day": (
        "daily, staged watched",
        [s.Edit("staged", "filtered"), s.Build(ago=7, days=3), s.FixSources(), s.Settle()],
    ),
    "an edit that is deployed and not yet built": (
        "dbt",
        [
            *(s.Edit("orders", "scaled"), s.Build()),
            *(s.Edit("stg_orders", "filtered", keeps_others=True), s.Settle()),
        ],
    ),
    "a step that read a version which was replaced unread, and ends after our reading": (
        "daily",
        [
            *(s.Load(2, "respelt"), s.Build("staged", ago=2, is_slow=True), s.Advance()),
            *(s.FixSources(), s.Advance(), s.Settle(), s.Advance(moments=16), s.Settle()),
        ],
    ),
    "the same, where the step fails after it has written": (
        "daily",
        [
            *(s.Load(2, "respelt"), s.Build("staged", ago=2, is_slow=True), s.Advance(moments=2)),
            *(s.FixSources(), s.Settle(), s.Abort(has_deleted=False), s.Settle()),
        ],
    ),
    "a second edit that is reverted before its triage": (
        "dbt",
        [
            *(s.Edit("stg_orders", "filtered"), s.Build(), s.Settle()),
            *(s.Edit("orders", "filtered", keeps_others=True), s.Build(), s.Tick(), s.Work()),
            *(s.Edit(), s.Build(), s.Settle()),
        ],
    ),
    "the first edit that a new store sees": (
        "dbt, view",
        [
            *(s.Edit("stg_orders", "filtered"), s.Build(), s.Settle(), s.LoseStore()),
            *(s.Edit("stg_orders", "scaled"), s.Build(), s.Settle()),
            *(s.Edit("orders", "filtered", keeps_others=True), s.Build(), s.Settle()),
        ],
    ),
    "a day that waited behind a failing badge when the store was lost": (
        "daily",
        [
            *(s.Load(fault="respelt"), s.Settle(), s.Load(2, "cents"), s.Tick(), s.LoseStore()),
            *(s.Settle(), s.Answer("one_off"), s.Settle()),
        ],
    ),
    "a fix that comes while one filter takes the place of another": (
        "dbt",
        [
            *(s.LoadProducts("renamed"), s.Build(), s.Settle()),
            *(s.Edit("stg_orders", "filtered"), s.Build(), s.Settle()),
            *(s.LoadProducts(), s.Edit("orders", "filtered"), s.Build(), s.Settle()),
        ],
    ),
    "an edit that came with a source's fault, and whose revert is deployed and not built": (
        "dbt",
        [
            *(s.Drop("raw_orders"), s.Load(2), s.Edit("orders", "filtered"), s.Build(), s.Tick()),
            *(s.Build("orders"), s.Edit(), s.Settle()),
        ],
    ),
    "a revision whose triage waits until a lookup table has broken": (
        "dbt",
        [
            *(s.Edit("orders", "filtered"), s.Build(), s.Tick(), s.Work(), s.Wait(1)),
            *(s.Schedule(), s.Work(), s.LoadProducts("duplicated"), s.Schedule(), s.Work()),
            s.Settle(),
        ],
    ),
    "a filter that takes the place of another, and is read before the sensor has seen it": (
        "dbt",
        [
            *(s.Edit("stg_orders", "filtered"), s.Build(), s.Settle(), s.Build(), s.Tick()),
            *(s.Edit("orders", "filtered"), s.Build(), s.Work(), s.Settle()),
        ],
    ),
    "an edit that is replaced, and whose triage waits until an older incident is accepted": (
        "dbt",
        [
            *(s.LoadProducts("duplicated"), s.Build(), s.Settle()),
            *(s.Edit("orders", "filtered"), s.Build(), s.Tick(), s.Work()),
            *(s.Edit("stg_orders", "scaled"), s.Build(), s.Tick(), s.Answer("not_defect")),
            s.Settle(),
        ],
    ),
    "an edit that came with a lookup table's fault, and is reverted while the triage waits": (
        "dbt",
        [
            *(s.LoadProducts("duplicated"), s.Edit("orders", "filtered"), s.Build(), s.Tick()),
            *(s.Work(), s.Edit(), s.Build(), s.Settle()),
        ],
    ),
    "an accepted edit that reaches a report later": (
        "dbt",
        [
            *(s.Edit("orders", "filtered"), s.Build("orders"), s.Settle(), s.Answer("not_defect")),
            *(s.Build("revenue"), s.Settle()),
        ],
    ),
}


@pytest.mark.parametrize(("project", "story"), FOUND.values(), ids=FOUND)
def test_no_guarantee_breaks_in(simulator, project, story):
    assert not simulator.play(s.Setup(project, reads_all=True), story)


def test_on_a_server_an_edit_does_not_keep_a_sources_old_day_from_being_read(simulator):
    story = [s.Load(2, "half", days=3), s.Edit("stg_orders", "scaled"), s.Build(), s.Settle()]
    assert not simulator.play(s.Setup("dbt, view"), story)


def test_a_watched_table_that_is_being_built_has_no_passing_badge(simulator):
    story = [s.LoadProducts("duplicated"), s.Build("orders", is_slow=True)]
    story += [s.Advance(), s.Advance(), s.Tick()]
    assert not simulator.play(s.Setup("dbt", reads_all=True, with_checks=True), story)


@pytest.mark.parametrize("fault", [s.LoadProducts("renamed"), s.Edit("orders", "scaled")], ids=repr)
def test_an_answer_that_is_corrected_after_the_fix_is_settled_by_that_fix(simulator, fault):
    story = [fault, s.Build(), s.Settle(), s.Answer("not_defect"), s.FixSources(), s.FixModels()]
    story += [s.Settle(), s.Answer("defect", 1), s.Answer("restate", 1), s.Settle()]
    assert not simulator.play(s.Setup("dbt", reads_all=True), story, to_the_end=False)

    first = simulator.product.incidents()[0]
    assert (first["state"], first["reviews"][-1]["reply"]) == ("settled", "restate")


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
