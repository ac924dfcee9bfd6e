"""Which reports an incident has made wrong, by how much, and what they were restated to."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, get_args

from drift_watch.core.documents.blocks import Line, Span, sentence
from drift_watch.core.periods import Period
from drift_watch.core.wording import in_prose
from drift_watch.incidents.incident import Incident
from drift_watch.lineage.impact.metrics import total_of
from drift_watch.lineage.impact.result import (
    Difference,
    Tense,
    clauses,
    largest_error,
    summed,
    when,
)

_MOST_PERIODS = 2  # of one model, that get a line each
Stage = Literal["wrong", "left", "rebuilt", "restated", "not_built"]  # the gravest first
_TENSES: dict[Stage, Tense] = {"not_built": "would be", "rebuilt": "was", "restated": "was"}
_REMARKS: dict[Stage, str] = {
    "left": "Its owner chose not to restate it.",
    "rebuilt": "It has been rebuilt, but that is not verified.",
    "not_built": "It has not been built from this data.",
}


class Damage(NamedTuple):
    """How far off one model is, in one period or in several taken together."""

    model: str
    periods: Sequence[Period]
    stage: Stage
    clauses: list[str]  # one for each total that is off, the most telling first
    error: float  # the largest, as a share of the right figure

    @property
    def subject(self) -> str:
        return f"{self.model}, {when(self.periods)}" if self.periods else self.model

    @property
    def remark(self) -> str:
        return _REMARKS.get(self.stage, "")

    @property
    def line(self) -> Line:
        text = f": {'; '.join(self.clauses)}. {self.remark}".rstrip()
        period = f", {when(self.periods)}" if self.periods else ""
        return (Span(self.model, "strong"), Span(f"{period}{text}"))


def changed_models(incident: Incident) -> list[str]:
    """The models whose numbers the drift changed: reports first, and of those the worst."""
    found = sorted(damages(incident, incident.effects), key=_gravest_first)
    names = dict.fromkeys(damage.model for damage in found)
    return sorted(names, key=lambda name: name not in incident.reports)


def damages(incident: Incident, names: Iterable[str]) -> Iterator[Damage]:
    """Of those models: each changed period by itself or, if there are many, all as one."""
    effects = incident.effects
    for name, effect in ((name, effects[name]) for name in names if name in effects):
        staged: dict[Stage, list[Difference]] = {}
        for difference in effect.changed:
            staged.setdefault(_stage(incident, name, difference.period), []).append(difference)
        if incident.state == "settled":  # what was not built from the drift no longer can be
            staged.pop("not_built", None)
        for stage, own in sorted(staged.items(), key=lambda pair: get_args(Stage).index(pair[0])):
            for group in [own] if len(own) > _MOST_PERIODS else [[each] for each in own]:
                periods = [each.period for each in group if each.period]
                restated = _restated(incident, name, group) if stage == "restated" else None
                tense = _TENSES.get(stage, "is")
                said = clauses(summed(group), effect.counts, tense, restated, effect.basis)
                yield Damage(name, periods, stage, said, largest_error(summed(group)))


def damage_in_brief(incident: Incident) -> str:
    """The worst that the incident did to a report, and the others that are or may be wrong."""
    if incident.is_harmless:
        return "None."
    found, said = sorted(damages(incident, incident.reports), key=_gravest_first), []
    if found:
        said.append(f"{found[0].subject}: {found[0].clauses[0]}. {found[0].remark}".rstrip())
        wrong = {each.model for each in found if each.stage in ("wrong", "left")} - {found[0].model}
        said += [f"Also wrong: {in_prose(sorted(wrong))}."] if wrong else []
    if unknown := unmeasured_reports(incident):
        said.append(f"The impact on {in_prose(unknown)} is not known.")
    if said:
        return " ".join(said)
    return "No report changed." if incident.reports else "No report is affected."


def unmeasured_reports(incident: Incident) -> list[str]:
    """The affected reports that have no figures, and so may be wrong by any amount."""
    effects = incident.effects
    return [
        name for name in incident.reports if not (name in effects and effects[name].differences)
    ]


def caveat(incident: Incident, names: Iterable[str]) -> Line:
    """A line that says what the figures of those models rest on, such as a repair."""
    repairs = "; ".join(incident.impact.repairs) if incident.impact else ""
    texts = {
        "repair": f"The right figures are estimated with this correction: {repairs}.",
        "revision": "The figures before and after were both read from the table.",
        "baseline": "A figure with “about” is the model's usual total.",
    }
    effects = incident.effects
    bases = {effects[name].basis for name in names if name in effects and effects[name].differences}
    return sentence(" ".join(text for basis, text in texts.items() if basis in bases))


def _stage(incident: Incident, name: str, period: Period | None) -> Stage:
    built = [
        each
        for each in incident.affected_partitions
        if each.asset == name and not each.is_passed_over
        if period is None or any(window.overlaps(period.rows_window) for window in each.windows)
    ]
    if name == incident.table:
        return "restated" if incident.is_origin_fixed else "wrong"
    if not built:
        return "not_built"
    if any(each.is_affected for each in built):
        return "left" if incident.is_answered("no_restate", name) else "wrong"
    sources = {name} if not built[0].is_live else incident.lineage.keys()
    checks = (each for each in incident.latest_verifications if each.asset in sources)
    own = (c for c in checks if period is None or any(map(period.rows_window.overlaps, c.windows)))
    is_verified = all(check.comparison.result == "passed" for check in own)
    return "restated" if is_verified else "rebuilt"


def _gravest_first(damage: Damage) -> tuple[int, float]:
    return get_args(Stage).index(damage.stage), -damage.error


def _restated(
    incident: Incident, name: str, group: Sequence[Difference]
) -> dict[str | None, float]:
    """The totals that were read after the rebuild, if all of those periods were."""
    totals: dict[str | None, float] = {}
    for model in (name, *(incident.lineage[name].measures if name in incident.lineage else ())):
        effects = (v.effect for v in incident.latest_verifications if v.asset == model)
        read = {d.period: d for effect in effects if effect for d in effect.differences}
        if all(each.period in read for each in group):
            total = summed([read[each.period] for each in group])
            for column, figures in (*total.measures.items(), (None, total.rows)):
                totals[column if model == name else total_of(model, column)] = figures.now
    return totals
