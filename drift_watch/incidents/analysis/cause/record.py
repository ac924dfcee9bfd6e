"""What is known of a drift's cause."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from drift_watch.core.records import Record
from drift_watch.lineage.impact.joins import JoinFault
from drift_watch.lineage.logic import Quote


class VolumeStep(Record):
    """A model whose volume is off, though that of its inputs is not."""

    asset: str
    partition: str
    change: float  # as a share of its usual rows: negative if they were lost
    usual: tuple[str, ...]  # the inputs that have their usual volume
    unknown: tuple[str, ...] = ()  # and those that could not be evaluated
    arrival: Literal["on_time", "late", "unknown"] = "unknown"
    late: tuple[str, ...] = ()  # inputs that came only after it was built
    joins: tuple[JoinFault, ...] = ()


class CodeChange(Record):
    asset: str
    at: datetime
    before: str
    after: str


class EditedLine(Record):
    sign: Literal["-", "+"]
    file: str
    line: int
    text: str


class SqlEdit(Record):
    """New SQL that can give another result."""

    asset: str
    at: datetime
    rows: bool  # they can differ
    columns: tuple[str, ...]
    lines: tuple[EditedLine, ...]


class Cause(Record):
    edits: tuple[SqlEdit, ...] = ()
    other_edits: tuple[SqlEdit | CodeChange, ...] = ()  # on its way down, which came with it
    # The line of each model that joins on a key which repeats, and on one with unknown values.
    joins: dict[str, Quote] = Field(default_factory=dict)
    lookups: dict[str, Quote] = Field(default_factory=dict)
    failed_checks: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # by asset
    steps: tuple[VolumeStep, ...] = ()
    code_changes: tuple[CodeChange, ...] = ()
    steady_inputs: tuple[str, ...] = ()  # of the origin
    not_checked: dict[str, str] = Field(default_factory=dict)  # its other inputs, and why
    basis: str = ""  # a digest of what this was worked out from
