"""A threshold of the user's own on one metric. It takes the detector's place for that metric."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from drift_watch.core.records import Setting
from drift_watch.core.wording import figure
from drift_watch.monitoring.detection.bands import BASELINE_DAYS, Band
from drift_watch.monitoring.detection.finding import Evaluation, Finding, Measurement
from drift_watch.monitoring.metrics.daily import COLUMN_FIGURES, FIGURES, TABLE_FIGURES, MetricKey
from drift_watch.monitoring.metrics.metric import Description

_OfTable = Literal[*TABLE_FIGURES]  # type: ignore[valid-type]
_OfColumn = Literal[*COLUMN_FIGURES]  # type: ignore[valid-type]


class ThresholdCheck(Setting):
    metric: _OfTable | _OfColumn
    column: str | None = None
    warn: float = Field(gt=0, le=1000)
    block: float | None = Field(default=None, gt=0, le=1000)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.metric in TABLE_FIGURES) != (self.column is None):
            raise ValueError(f"{self.metric} takes {'no' if self.column else 'a'} `column`")
        if self.block is not None and self.block < self.warn:
            raise ValueError("`block` is below `warn`")
        return self

    @property
    def key(self) -> MetricKey:
        return MetricKey(self.column, self.metric)

    def applied(
        self, evaluation: Evaluation, band: Band, recent: Sequence[float], *, is_expected: bool
    ) -> Evaluation:
        """The evaluation with this check's result, in place of any for a metric of that name."""
        findings = [f for f in evaluation.findings if (f.column, f.metric) != self.key]
        if band.is_outside(self.warn) and not is_expected:
            findings.insert(0, self._finding(band, recent))
        return evaluation.model_copy(update={"findings": tuple(findings)})

    def _finding(self, band: Band, recent: Sequence[float]) -> Finding:
        metric, unit = FIGURES[self.metric][0], FIGURES[self.metric][1].unit
        distance = min(band.distance / band.deviation, 1e6) if band.deviation else None
        how_far = f"{distance:.1f} standard deviations from" if distance else "which differs from"
        what = "" if self.metric == "rows" else f"{self.metric} is "
        usual = f"average of {figure(unit, band.mean)} over the last {BASELINE_DAYS} {band.day:%A}s"
        low, high = band.limits(self.warn)
        figures = {"observed": band.value, "expected": band.mean, "low": low, "high": high}
        measured = Measurement(
            column=self.column, metric=metric.name, unit=unit, recent=tuple(recent), **figures
        )
        description = Description(f"{what}{figure(unit, band.value)}, {how_far} the {usual}")
        size = (distance or 1e6) / self.warn
        blocks = self.block is not None and band.is_outside(self.block)
        return metric.finding(measured, description, size, check=self.metric, blocks=blocks)
