"""A threshold of the user's own on one metric. It takes the detector's place for that metric."""

from collections.abc import Sequence
from typing import Self, get_args

from pydantic import Field, model_validator

from drift_watch.core.records import Setting
from drift_watch.core.wording import Unit, figure
from drift_watch.monitoring.detection.bands import BASELINE_DAYS, Band
from drift_watch.monitoring.detection.finding import KINDS, Evaluation, Finding, Metric
from drift_watch.monitoring.metrics.daily import MetricKey, OfColumn, OfTable

_AS_FINDING: dict[str, tuple[Metric, Unit]] = {
    "rows": ("rows", "count"),
    "duplicate_share": ("duplicate_share", "share"),
    "null_share": ("null_share", "share"),
    "distinct": ("distinct_share", "count"),
    "mean": ("mean", "number"),
    "median": ("typical_size", "number"),
    "mean_length": ("format", "number"),
}
_OTHERS: tuple[Metric, Unit] = ("upper_range", "number")
_REPLACING = ("rows", "duplicate_share", "null_share", "mean")  # the detector has these as they are


class ThresholdCheck(Setting):
    metric: OfTable | OfColumn
    column: str | None = None
    warn: float = Field(gt=0, le=1000)
    block: float | None = Field(default=None, gt=0, le=1000)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.metric in get_args(OfTable)) != (self.column is None):
            raise ValueError(f"{self.metric} takes {'no' if self.column else 'a'} `column`")
        if self.block is not None and self.block < self.warn:
            raise ValueError("`block` is below `warn`")
        return self

    @property
    def key(self) -> MetricKey:
        return MetricKey(self.column, self.metric)

    def applied(
        self, judgement: Evaluation, band: Band, recent: Sequence[float], *, is_expected: bool
    ) -> Evaluation:
        def is_replaced(finding: Finding) -> bool:
            return self.metric in _REPLACING and (finding.column, finding.metric) == self.key

        findings = [finding for finding in judgement.findings if not is_replaced(finding)]
        if band.is_outside(self.warn) and not is_expected:
            findings.insert(0, self._finding(band, recent))
        return judgement.model_copy(update={"findings": tuple(findings)})

    def _finding(self, band: Band, recent: Sequence[float]) -> Finding:
        metric, unit = _AS_FINDING.get(self.metric, _OTHERS)
        distance = min(band.distance / band.deviation, 1e6) if band.deviation else None
        how_far = f"{distance:.1f} standard deviations from" if distance else "unlike"
        what = "rows:" if self.metric == "rows" else f"{self.column or 'rows'}: {self.metric} is"
        return Finding(
            column=self.column,
            metric=metric,
            kind=KINDS[metric],
            unit=unit,
            observed=band.value,
            expected=band.mean,
            low=band.mean - self.warn * band.deviation,
            high=band.mean + self.warn * band.deviation,
            recent=tuple(recent),
            size=round((distance or 1e6) / self.warn, 2),
            sentence=f"{what} {figure(unit, band.value)}, {how_far} the {figure(unit, band.mean)}"
            f" of the last {BASELINE_DAYS} {band.day:%A}s.",
            check=self.metric,
            blocks=self.block is not None and band.is_outside(self.block),
        )
