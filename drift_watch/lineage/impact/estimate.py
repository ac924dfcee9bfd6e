"""The effect of a repair on each model."""

from collections.abc import Sequence

from drift_watch.core.periods import Period
from drift_watch.lineage.impact.budget import Budget
from drift_watch.lineage.impact.chain import Chain
from drift_watch.lineage.impact.comparison import TimeIn, compare
from drift_watch.lineage.impact.result import Effect, NotMeasuredError
from drift_watch.warehouse.adapters.base import Relation, WarehouseAdapter


class Estimator:
    def __init__(
        self, adapter: WarehouseAdapter, chain: Chain, repaired_origin: str, budget: Budget
    ) -> None:
        self._adapter = adapter
        self._chain = chain
        self._repaired_origin = repaired_origin
        self._budget = budget

    def effect_on(
        self, model: str, time_in: TimeIn | None = None, periods: Sequence[Period] = ()
    ) -> Effect:
        """Evaluate the model with and without the repair, and return how it differs."""
        try:
            queries = (self._chain.query(model), self._chain.query(model, self._repaired_origin))
            with self._budget.spent_on(self._adapter):
                now, repaired = map(self._result, queries)
                differences = compare(now, repaired, time_in, periods)
        except NotMeasuredError as error:
            return Effect(not_measured=str(error))
        counts = self._chain.statement(model).counts
        effect = Effect(
            differences=tuple(differences),
            counts=tuple(c.name for c in now.columns if c.name.casefold() in counts),
        )
        if not effect.changed and (unseen := self._chain.unseen_input(model)):
            return Effect(not_measured=f"the repair cannot be applied inside {unseen}")
        return effect

    def takes_parameters(self, model: str) -> bool:
        """Whether the model's SQL is run one partition at a time."""
        return bool(self._chain.statement(model).periods)

    def _result(self, query: str) -> Relation:
        return Relation(self._adapter, f"({query}) as result", self._adapter.describe(query))
