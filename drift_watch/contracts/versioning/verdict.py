"""Whether a contract's new version is high enough, and when its change may ship."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from drift_watch.contracts.versioning.changes import ContractDiff
from drift_watch.contracts.versioning.notice import Notice


@dataclass(frozen=True)
class VersionVerdict:
    change: ContractDiff
    notice: Notice | None

    @classmethod
    def of(cls, change: ContractDiff, today: date, notice_days: int | None) -> "VersionVerdict":
        return cls(change, Notice.of(change, today, notice_days) if change.breaking else None)

    @property
    def passed(self) -> bool:
        return self.change.is_version_enough

    def as_json(self) -> dict[str, Any]:
        return {
            "change": self.change.kind,
            "required_version": str(self.change.required_version),
            "reasons": [change.reason for change in self.change.changes],
            "passed": self.passed,
            "notice": self.notice and self.notice.as_json(),
        }

    def lines(self) -> list[str]:
        change, notice = self.change, self.notice
        lines = [f"The change from {change.old.version}: {change.kind}."]
        lines += (f"  {each.reason}" for each in change.changes)
        if change.has_labels:
            outcome = "it does" if self.passed else "it has not"
            lines.append(
                "A version that is not major.minor.patch cannot show the kind of change. It only"
                f" has to change with the contract, and {outcome}."
            )
        else:
            enough = "is enough" if self.passed else "is too low"
            lines.append(f"It needs {change.required_version}, so {change.new.version} {enough}.")
        if notice:
            lines.append(
                f"A notice of {notice.days} days runs from {notice.starts}, so it may ship on"
                f" {notice.ends}. Until then, its batches go to a table of their own."
            )
        if notice and notice.starts != change.new.notice_start:
            lines.append(
                f"To fix those dates, add the custom property noticeStart: {notice.starts}"
            )
        return lines
