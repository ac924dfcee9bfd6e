"""A slice as it may leave the machine. Values that may not be sent leave only their shapes."""

from drift_watch.incidents.decisions.inputs import DecisionInput, PeriodSummary, WideScopeInput
from drift_watch.warehouse.privacy.policy import without_values


def as_sent(question: DecisionInput, *, with_values: bool) -> str:
    runs = {name: part for name, part in question if isinstance(part, PeriodSummary)}
    if not with_values or any(run.column and run.column.sensitive for run in runs.values()):
        update: dict[str, object] = {name: _shapes_only(run) for name, run in runs.items()}
        if isinstance(question, WideScopeInput):
            update["history"] = tuple(measured.relative() for measured in question.history)
        question = question.model_copy(update=update)
    return question.model_dump_json(by_alias=True, exclude_none=True)


def _shapes_only(run: PeriodSummary) -> PeriodSummary:
    column = run.column and without_values(run.column, run.rows)
    return run.model_copy(update={"column": column})
