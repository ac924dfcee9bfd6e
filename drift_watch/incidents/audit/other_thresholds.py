"""Which past actions would have differed under other thresholds."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from drift_watch.incidents.decisions.actions import ActionStep, action_for
from drift_watch.incidents.decisions.thresholds import Thresholds
from drift_watch.incidents.records import StoredDecision


class ChangedAction(NamedTuple):
    stored: StoredDecision
    step: ActionStep | None  # None if the question would not have reached the strong tier


def changes_under(
    thresholds: Thresholds, decisions: Sequence[StoredDecision]
) -> Iterator[ChangedAction]:
    """The recorded decisions whose action would have differed under these thresholds."""
    step = None
    for stored in decisions:
        record = stored.record
        bands, answer = thresholds.bands_of(record.decision), record.answer
        if bands and record.decider.startswith("rule:") and answer not in (0, 1, None):
            answer = bands.middle  # a rule that cannot tell is unsure under any thresholds
        is_asked = record.tier == "ordinary" or step == ActionStep("escalate")
        step = action_for(record.decision, record.tier, answer, bands) if is_asked else None
        if step != ActionStep(record.action, record.assumed):
            yield ChangedAction(stored, step)
