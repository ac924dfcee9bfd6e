"""Decision 3. Has the column's meaning changed under an unchanged schema?"""

from drift_watch.incidents.incident import Conflict
from drift_watch.incidents.scope import Nomination, summary
from drift_watch.tree.decide import DecisionRecord, Tree
from drift_watch.tree.slices import ConflictSlice, WideConflictSlice


def decide_conflict(
    tree: Tree, nomination: Nomination, column: str, meaning: str | None
) -> tuple[Conflict, list[DecisionRecord]]:
    run = nomination.run
    if not meaning or column not in run.profile.columns:
        return Conflict(column=column, result="not_checked"), []
    question = ConflictSlice(meaning=meaning, current=summary(run, column))
    baseline = summary(nomination.compared_with(column), column)
    records = tree.decide(
        f"{run.asset}.{column}",
        question,
        lambda: WideConflictSlice(**dict(question), baseline=baseline),
    )
    conflict = Conflict(
        column=column,
        result="unresolved" if records[-1].action == "unresolved" else "accepted",
        meaning=meaning,
        assumed=records[-1].assumed,
    )
    return conflict, records
