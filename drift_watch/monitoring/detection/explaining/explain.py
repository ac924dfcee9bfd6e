"""A finding explains itself in one sentence, with numbers."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from drift_watch.core.wording import figure, quoted, relative, shaped, share
from drift_watch.monitoring.detection.calendar.timeline import Timeline
from drift_watch.monitoring.detection.deviations import Deviation
from drift_watch.monitoring.detection.explaining import causes
from drift_watch.monitoring.detection.explaining.causes import LikelyCause
from drift_watch.monitoring.detection.explaining.contrast import Contrast
from drift_watch.monitoring.detection.finding import KINDS, Finding, Measurement, PeriodProfile
from drift_watch.monitoring.detection.signals.tally_labels import spelling_of

_MOST_FOR_SWAPS = 12
_WHAT = {
    "duplicate_share": "repeat another row",
    "null_share": "of rows are null",
    "distinct_share": "of values repeat another",
    "not_finite_share": "of values are NaN or infinite",
    "negative_share": "of values are negative",
    "zero_share": "of values are 0",
    "value_mix": "of values are one and the same",
    "format": "of values begin or end with a space",
}
_LEVELS = {
    "mean": "the mean",
    "typical_size": "the typical size",
    "upper_range": "the 95th percentile",
}


class Account(NamedTuple):
    text: str
    cause: LikelyCause | None = None
    value: str | None = None


class Explainer:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline

    def findings(self, deviations: Sequence[Deviation]) -> list[Finding]:
        """For deviations of one run."""
        swaps, findings = self._swaps(deviations), []
        for deviation in deviations:
            measurement, column = deviation.measurement(), deviation.signal.column
            account = self._account(deviation, measurement)
            if column in swaps:
                account = account._replace(
                    cause=LikelyCause("swap", f"a swap with {swaps[column]}", swaps[column])
                )
            since = None
            if deviation.lag:
                since = self._timeline.baseline(deviation.run, column, deviation.lag)[-1][
                    0
                ].period.key
                account = account._replace(text=f"{account.text}, having crept there since {since}")
            findings.append(_finding(measurement, account, deviation.size, since))
        return findings

    def schema_change(self, column: str, before: str | None, after: str | None) -> Finding:
        changed = Measurement(column=column, metric="schema", observed=1, expected=0, low=0, high=0)
        if before and after:
            change, text = "retyped", f"its type changed from {before} to {after}"
        else:
            change, text = (
                "added" if after else "removed",
                f"the column is {'new' if after else 'gone'}",
            )
        return _finding(changed, Account(text)).model_copy(update={"schema_change": change})

    def empty_run(self, rows: Measurement) -> Finding:
        text = f"none arrived, where about {figure('count', rows.expected)} were expected"
        return _finding(rows, Account(text))

    def lost_value(self, gone: Measurement, value: str) -> Finding:
        text = f"{quoted(value)} is gone; such values usually have {share(gone.observed)} of rows"
        return _finding(
            gone,
            Account(text, LikelyCause("lost_rows", "the lost rows are those that had it"), value),
            gone.observed / gone.high,
        )

    def _swaps(self, deviations: Sequence[Deviation]) -> dict[str | None, str]:
        columns = list(dict.fromkeys(d.signal.column for d in deviations if d.signal.column))
        if not 2 <= len(columns) <= _MOST_FOR_SWAPS:
            return {}
        position = deviations[0].run
        baselines: dict[str, causes.BaselineProfiles] = {
            c: self._timeline.baseline(position, c) for c in columns
        }
        swaps: dict[str | None, str] = {}
        for one, other in combinations(columns, 2):
            if causes.is_swap(self._timeline.runs[position], one, other, baselines):
                swaps |= {one: other, other: one}
        return swaps

    def _account(self, deviation: Deviation, m: Measurement) -> Account:
        run, column = self._timeline.runs[deviation.run], m.column
        observed, expected = figure(m.unit, m.observed), figure(m.unit, m.expected)
        if column is None and m.metric == "rows":
            so_far = "" if run.complete else " so far"
            ratio = relative(m.observed, m.expected)
            return Account(f"{observed}{so_far}, which is {ratio} the expected {expected}")
        if column is None:
            return Account(
                f"{observed} {_WHAT[m.metric]}, against the usual {expected}",
                LikelyCause("replay", "a replay"),
            )
        baseline = self._timeline.baseline(deviation.run, column, deviation.lag)
        if deviation.signal.tally:
            account = _of_tally(
                m, deviation, Contrast(run, column, baseline, deviation.signal.tally), run
            )
        elif deviation.signal.others:
            account = _of_relation(m, deviation.signal.others)
        elif m.metric in _LEVELS:
            what = "it" if run.profile.rows == 1 else _LEVELS[m.metric]
            account = Account(
                f"{what} is {observed}, {relative(m.observed, m.expected)} the usual {expected}"
            )
        elif m.metric == "format" and m.unit == "number":
            text = f"values are {observed} characters long on average, against the usual {expected}"
            account = Account(text, LikelyCause("format", "a change of format"))
        elif m.metric == "clock":
            shift = m.observed - m.expected
            way = "later" if shift > 0 else "earlier"
            text = f"times are {figure('hours', abs(shift))} {way} than usual"
            account = Account(text, causes.clock_shift(m))
        else:
            is_flip = m.metric == "negative_share" and m.expected < 0.05 < m.observed
            text = f"{observed} {_WHAT[m.metric]}, against the usual {expected}"
            account = Account(
                text, LikelyCause("flipped_sign", "a flipped sign") if is_flip else None
            )
        profile = run.profile.columns[column]
        cause = causes.default_for_null(run, column, baseline) or causes.unit_change(
            profile, baseline
        )
        return account._replace(cause=cause or account.cause)


def _finding(
    m: Measurement, account: Account, size: float = 1, creep_from: str | None = None
) -> Finding:
    code, cause, parameter = account.cause or (None, None, None)
    guess = f" Looks like {cause}." if cause else ""
    return Finding(
        **dict(m),
        kind=KINDS[m.metric],
        size=round(size, 2),
        sentence=f"{'rows' if m.column is None else m.column}: {account.text}.{guess}",
        cause=cause,
        cause_code=code,
        cause_parameter=parameter,
        value=account.value,
        creep_from=creep_from,
    )


def _of_relation(m: Measurement, others: Sequence[str]) -> Account:
    observed, expected = figure(m.unit, m.observed), figure(m.unit, m.expected)
    if m.metric == "null_share":
        nulls = f"{share(m.observed)} of rows are null"
        return Account(
            f"{nulls}, where those of {others[0]} would suggest {share(max(m.expected, 0))}"
        )
    if len(others) == 1:
        return Account(
            f"its mean is {observed} times that of {others[0]}, against the usual {expected}"
        )
    gap = share(abs(m.observed - m.expected))
    return Account(f"with {' and '.join(others)} it usually makes a sum, which is now {gap} out")


def _of_tally(m: Measurement, deviation: Deviation, tally: Contrast, run: PeriodProfile) -> Account:
    observed, usually = share(m.observed), f"against the usual {share(m.expected)}"
    ranked, new = tally.by_change(), tally.new()
    match deviation.signal.tally:
        case "values" if run.profile.columns[m.column or ""].sensitive:
            what = {
                "new_values": "hold values not seen before",
                "gone_values": "used to hold values that are gone",
            }
            return Account(
                f"{observed} of rows {what.get(m.metric, 'have changed value')}, {usually}"
            )
        case "values":
            return _of_values(m, tally)
        case "shapes":
            shape = (new or ranked[::-1])[0]
            usual = share(tally.usual.get(shape, 0))
            now = share(tally.now.get(shape, 0))
            text = f"{now} of rows are {shaped(shape)}, against the usual {usual}"
            return Account(text, LikelyCause("format", "a change of format"), shape)
        case "magnitudes":
            band = (new or ranked[::-1])[0]
            near = figure("number", float(band))
            text = f"{observed} of values are of an unusual size, most near {near}, {usually}"
            return Account(
                text,
                LikelyCause("unit_of_some_rows", "some rows in another unit")
                if _is_far_out(band, tally)
                else None,
            )
        case _:
            gained, lost = int(ranked[-1]), int(ranked[0])
            return Account(
                f"{observed} of times have moved, most from {lost:02}:00 and to {gained:02}:00"
            )


def _is_far_out(band: str, magnitudes: Contrast) -> bool:
    """About a hundred times, or a hundredth of, where most of the values lie."""
    bulk = abs(float(max(magnitudes.usual, key=magnitudes.usual.__getitem__, default="0")))
    return bool(bulk) and not 1 / 50 < abs(float(band)) / bulk < 50 and band != "0"


def _of_values(m: Measurement, values: Contrast) -> Account:
    def moved(label: str) -> str:
        was, now = share(values.usual.get(label, 0)), share(values.now.get(label, 0))
        return (
            f"{quoted(label)} {'rose' if values.change(label) > 0 else 'fell'} from {was} to {now}"
        )

    ranked, new, gone = values.by_change(), values.new(), values.gone()
    if m.metric == "new_values" and new:
        top = new[0]
        text = f"{share(values.now[top])} of rows are {quoted(top)}"
        text += f", {'rarely' if top in values.seen_in else 'never'} seen before"
        if len(new) > 1:
            text += (
                f", and {share(sum(values.now[label] for label in new[1:]))} hold other new values"
            )
        kin = [label for label in ranked if label != top and spelling_of(label) == spelling_of(top)]
        loser = (kin or ranked)[0]
        if values.change(loser) <= -0.5 * values.now[top]:
            text += f"; {moved(loser)}"
        return Account(text, causes.respelling(values), top)
    if m.metric == "gone_values" and gone:
        more = f", as are {len(gone) - 1} more" if len(gone) > 1 else ""
        usual = share(values.usual[gone[0]])
        text = f"{quoted(gone[0])} is gone{more}; it usually has {usual} of rows"
        return Account(text, None, gone[0])
    return Account(f"{moved(ranked[-1])} of rows, and {moved(ranked[0])}", None, ranked[-1])
