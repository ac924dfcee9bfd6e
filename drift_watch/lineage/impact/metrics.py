"""The effect on a dbt metric, from that on the column which its measure aggregates."""

from collections.abc import Collection, Mapping

from drift_watch.core.periods import Period
from drift_watch.lineage.impact.result import Difference, Effect, Figures, changed_measures

_NO_ROWS = Figures(now=0, repaired=0)


def effect_on_measures(
    effects: Mapping[str, Effect], measures: Mapping[str, Collection[str]]
) -> Effect | None:
    """The part of the models' effects that concerns those columns or, with none, the row count.

    None if that part is unchanged: the metric may still be filtered or sliced by what drifted.
    """
    totals, bases = dict[Period | None, dict[str, Figures]](), []
    for model in (name for name in measures if name in effects):
        for difference in effects[model].changed:
            if own := _totals(difference, model, measures[model]):
                totals.setdefault(difference.period, {}).update(own)
                bases.append(effects[model].basis)
    differences = tuple(
        Difference(period=period, changed=True, rows=_NO_ROWS, measures=own)
        for period, own in totals.items()
    )
    # "baseline", the roughest, comes first in the alphabet.
    return Effect(differences=differences, basis=min(bases)) if bases else None


def _totals(difference: Difference, model: str, columns: Collection[str]) -> dict[str, Figures]:
    if not columns and difference.rows.now != difference.rows.repaired:
        return {total_of(model, None): difference.rows}
    wanted, changed = {column.casefold() for column in columns}, changed_measures(difference)
    return {total_of(model, name): changed[name] for name in changed if name.casefold() in wanted}


def total_of(model: str, column: str | None) -> str:
    """A metric's filters and arithmetic are not applied, so the figure is named for what it is."""
    return f"the total of {model}.{column}" if column else f"the row count of {model}"
