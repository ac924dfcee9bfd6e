"""The effect on a dbt metric, from that on the column which its measure aggregates."""

from collections.abc import Collection

from drift_watch.lineage.impact.result import Difference, Effect, Figures, changed_measures


def effect_on_measure(effect: Effect, model: str, columns: Collection[str]) -> Effect | None:
    """The part of a model's effect that concerns those columns or, with none, its row count.

    None if that part is unchanged: the metric may still be filtered or sliced by what drifted.
    """
    wanted = {column.casefold() for column in columns}

    def part(whole: Difference) -> Difference:
        measures = {
            total_of(model, name): figures
            for name, figures in changed_measures(whole).items()
            if name.casefold() in wanted
        }
        if not wanted and whole.rows.now != whole.rows.repaired:
            measures = {total_of(model, None): whole.rows}
        rows = Figures(now=whole.rows.now, repaired=whole.rows.now)
        return Difference(period=whole.period, changed=bool(measures), rows=rows, measures=measures)

    own = Effect(differences=tuple(map(part, effect.differences)), basis=effect.basis)
    return own if own.changed else None


def total_of(model: str, column: str | None) -> str:
    """A metric's filters and arithmetic are not applied, so the figure is named for what it is."""
    return f"the total of {model}.{column}" if column else f"the row count of {model}"
