"""Whether a new version is high enough, and the notice period that a breaking change starts."""

from dataclasses import dataclass
from datetime import date, timedelta

from drift_watch.contracts.versioning.changes import ContractDiff
from drift_watch.core.records import Json

NOTICE_DAYS = 30


@dataclass(frozen=True)
class Notice:
    """The period that consumers get to prepare for a breaking change."""

    change: ContractDiff
    starts: date
    days: int

    @classmethod
    def of(cls, change: ContractDiff, first_seen: date, days: int | None = None) -> "Notice":
        """Return the change's notice. The old contract sets its length, so it cannot be cut."""
        length = next(n for n in (change.old.notice_days, days, NOTICE_DAYS) if n is not None)
        written = change.new.notice_start
        is_its_own = written and written != change.old.notice_start  # and not an earlier notice's
        return cls(change, written if written and is_its_own else first_seen, length)

    @property
    def ends(self) -> date:
        """The first day on which the change may ship."""
        return self.starts + timedelta(self.days)

    @property
    def name(self) -> str:
        old, new = self.change.old, self.change.new
        return f"the notice of {old.id} {old.version} to {new.version}"

    def as_json(self) -> Json:
        return {
            "contract": self.change.old.id,
            "from": str(self.change.old.version),
            "to": str(self.change.new.version),
            "starts": self.starts.isoformat(),
            "days": self.days,
            "may_ship": self.ends.isoformat(),
        }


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

    def as_json(self) -> Json:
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
            outcome = "it has" if self.passed else "it has not"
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
            lines.append(f"To pin the dates, add the custom property noticeStart: {notice.starts}")
        return lines
