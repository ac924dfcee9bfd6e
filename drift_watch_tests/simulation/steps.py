"""What can happen in a story. Each step is a plain value, and does nothing if it does not apply.

`ago` counts days back from today. `which` picks among what there is, modulo how many there are.
"""

from dataclasses import dataclass, fields


class Step:
    def __init_subclass__(cls):
        dataclass(cls, frozen=True, repr=False)

    def __repr__(self):
        given = (f.name for f in fields(self) if getattr(self, f.name) != f.default)
        return f"{type(self).__name__}({', '.join(f'{n}={getattr(self, n)!r}' for n in given)})"


class Setup(Step):
    """What a story begins with."""

    project: str
    is_file: bool = False  # a DuckDB file, or else a server that we read while the user writes
    reads_all: bool = False  # on a server too, where the default is the latest three days
    with_checks: bool = False  # whether the user's runs include the step of our badges


class Load(Step):
    """Days of orders arrive, or arrive again. With partitions, each day is a run."""

    ago: int = 1
    fault: str | None = None
    days: int = 1
    is_slow: bool = False  # its run is only started, and waits for Advance


class LateRows(Step):
    ago: int = 1


class LoadProducts(Step):
    fault: str | None = None
    more: int = 0


class Build(Step):
    """A run of a model or of all. With partitions and several days, it is a backfill."""

    model: str | None = None
    ago: int = 1
    days: int = 1
    is_slow: bool = False


class Advance(Step):
    """A slow run goes on. Each of its steps has four moments: start, read, write and finish."""

    which: int = 0
    moments: int = 1


class Abort(Step):
    which: int = 0
    has_deleted: bool = True
    is_cancelled: bool = False


class Edit(Step):
    """Deploy with this one model edited. With none, it is a revert."""

    model: str | None = None
    kind: str | None = None
    keeps_others: bool = False  # the edits to other models stay deployed


class Drop(Step):
    table: str


class FixSources(Step):
    """Revert any edit, and load what is wrong or missing again."""


class FixModels(Step):
    """Rebuild what is wrong or missing, upstream first."""


class Answer(Step):
    reply: str
    which: int = 0


class Tick(Step):
    """The sensor ticks, and the runs that it asks for are queued."""


class Schedule(Step):
    """The schedule ticks."""


class Dequeue(Step):
    """One of our runs starts, but has yet to do its work."""

    which: int = 0


class Work(Step):
    """One of our runs does its work, and ends."""

    which: int = 0


class Kill(Step):
    which: int = 0
    is_silent: bool = False  # Dagster goes on showing it as started


class Settle(Step):
    """The sensor ticks and our runs work, until it asks for no more."""


class Wait(Step):
    hours: int


class Night(Step):
    """Until six the next morning."""


class LoseStore(Step):
    """An empty store takes its place."""
