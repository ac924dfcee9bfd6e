"""Make a story from a seed, and shrink one that fails."""

from dataclasses import fields, replace
from functools import partial
from random import Random

from drift_watch_tests.simulation import steps as s
from drift_watch_tests.simulation.projects import HISTORY, OF_EDITS, OF_LOADS, OF_PRODUCTS, PROJECTS

_REPLIES = ("defect", "defect", "not_defect", "one_off", "restate", "no_restate")


def generate(seed, length):
    """A setup and its steps. A seed leaves out some of the rarer episodes, so others run deep."""
    random = Random(seed)
    name = random.choices(list(PROJECTS), [4, 2, 2, 2, 1, 1])[0]
    setup = s.Setup(name, is_file=random.random() < 0.2, with_checks=random.random() < 0.3)
    setup = replace(setup, reads_all=setup.is_file or seed % 3 > 0)
    episodes = [
        (weight, episode)
        for weight, episode in _episodes(random, PROJECTS[name])
        if weight > 5 or random.random() < 0.6
    ]
    if seed % 4 == 1:
        episodes.append((2, partial(_two_edits, random, PROJECTS[name])))
    weights, story = [weight for weight, _ in episodes], []
    while len(story) < length:
        [(_, episode)] = random.choices(episodes, weights)
        story += episode()
    return setup, story[:length]


def _two_edits(random, project):
    """The second comes in the same build, or once the first may have its incident.

    A tick follows each build. Otherwise nothing tells which of the two that build had.
    """
    story = []
    for model in random.sample(project.editable, len(project.editable)):
        story += [s.Edit(model, random.choice(OF_EDITS), keeps_others=True)]
        story += [s.Build(), s.Tick(), s.Settle()][: random.choice([0, 2, 3, 3, 3])]
    return story


def _episodes(random, project):
    """Each with its weight."""
    pick = random.choice

    def chance(share):
        return random.random() < share

    def ago():
        return pick([1, 1, 1, 2, 2, 3, random.randint(4, HISTORY)])

    def which():
        return random.randrange(3)

    def fault():
        return pick(OF_LOADS) if chance(0.4) else None

    def load(day, days=1):
        build = [s.Build(ago=day, days=days, is_slow=chance(0.3))] * chance(0.7)
        return [s.Load(day, fault(), days, is_slow=chance(0.15)), *build]

    def edit(kind):
        models = project.models if kind == "reworded" else project.editable
        return [s.Edit(pick(models), kind), s.Build(ago=ago(), days=pick([1, 3]))] if models else []

    def abort():
        start = s.Load(ago(), is_slow=True) if chance(0.5) else slow_build()
        return [start, s.Abort(which(), chance(0.7), chance(0.3))]

    def slow_build():
        return s.Build(pick(project.models), ago(), is_slow=True)

    def products():
        return [] if project.is_partitioned else [s.LoadProducts(pick([None, *OF_PRODUCTS]))]

    return [
        (12, lambda: [s.Tick()]),
        (12, lambda: [s.Work(which())]),
        (6, lambda: [s.Settle()]),
        (6, lambda: [s.Schedule()]),
        (6, lambda: load(ago())),
        (14, lambda: [s.Advance(which(), pick([1, 1, 2, 3, 16]))]),
        (6, lambda: [s.Answer(pick(_REPLIES), which())]),
        (2, lambda: [s.Night(), *load(1)]),
        (1, lambda: load(ago(), days=3)),
        (2, lambda: [s.LateRows(pick([1, 2]))]),
        (3, products),
        (1, lambda: [s.LoadProducts(more=1)]),
        (3, lambda: [s.Build(pick([None, *project.models]), ago(), pick([1, 1, 4]))]),
        (4, lambda: [slow_build(), s.Advance(which())]),
        (1, abort),
        (1.5, lambda: edit(pick(OF_EDITS))),
        (1, lambda: edit("reworded")),
        (1, lambda: [s.Edit()]),
        (0.2, lambda: [s.Drop(pick(project.watched))]),
        (3, lambda: [s.FixSources()]),
        (2, lambda: [s.FixSources(), s.FixModels()]),
        (2, lambda: [s.Dequeue(which())]),
        (2, lambda: [s.Kill(which(), chance(0.5))]),
        (1, lambda: [s.Tick(), s.Wait(3), s.Dequeue(), s.Tick()]),
        (1, lambda: [s.Wait(pick([1, 3, 8]))]),
        (0.4, lambda: [s.LoseStore()]),
    ]


def shrink(story, still_fails):
    """Delta debugging: leave out ever smaller stretches, and then each step's options."""
    size = len(story)
    while size:
        before = len(story)
        for end in range(len(story), 0, -size):
            if still_fails(shorter := story[: max(end - size, 0)] + story[end:]):
                story = shorter
        if size > 1 or len(story) == before:
            size //= 2
    for number, step in enumerate(story):
        for option in fields(step):
            if isinstance(option.default, int) and getattr(step, option.name) != option.default:
                plainer = replace(story[number], **{option.name: option.default})
                if still_fails(other := [*story[:number], plainer, *story[number + 1 :]]):
                    story = other
    return story


def as_test(name, setup, story):
    lines = "".join(f"        s.{step!r},\n" for step in story)
    ending = f"    assert not simulator.play(s.{setup!r}, story)"
    return f"def test_{name}(simulator):\n    story = [\n{lines}    ]\n{ending}"
