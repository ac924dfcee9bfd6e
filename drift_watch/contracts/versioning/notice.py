"""Whether a new version is high enough, and the notice period that a breaking change starts."""

from dataclasses import dataclass
from datetime import date, timedelta

from drift_watch.contracts.versioning.changes import ContractDiff
from drift_watch.core.records import Json
from drift_watch.core.wording import plural

NOTICE_DAYS = 30
_CHANGES = {
    "none": "No change",
    "patch": "A patch-level change",
    "additive": "An additive change",
    "breaking": "A breaking change",
}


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
        lines = [f"{_CHANGES[change.kind]} since {change.old.version}."]
        lines += (f"  {each.reason}" for each in change.changes)
        if change.has_labels:
            outcome = "That is the case here" if self.passed else "Give it a new version"
            lines.append(
                "The version is not in the form major.minor.patch, so it only has to change"
                f" whenever the contract does. {outcome}."
            )
        else:
            enough = "is enough" if self.passed else "is too low"
            needed = f"The version must be at least {change.required_version}"
            lines.append(f"{needed}, so {change.new.version} {enough}.")
        if notice:
            lines.append(
                f"Consumers get {plural(notice.days, 'day')} of notice from {notice.starts}, so the"
                f" change may ship on {notice.ends}. Until then, batches of the new version must"
                " go to a separate table."
            )
        if notice and notice.starts != change.new.notice_start:
            lines.append(f"To pin the dates, add the custom property noticeStart: {notice.starts}")
        return lines
