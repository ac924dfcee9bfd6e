"""The notice that a breaking change starts."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from drift_watch.contracts.versioning.changes import ContractDiff

NOTICE_DAYS = 30


@dataclass(frozen=True)
class Notice:
    change: ContractDiff
    starts: date
    days: int

    @classmethod
    def of(cls, change: ContractDiff, first_seen: date, days: int | None = None) -> "Notice":
        """Its length is the old contract's, so that a change cannot shorten its own notice."""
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

    def as_json(self) -> dict[str, Any]:
        return {
            "contract": self.change.old.id,
            "from": str(self.change.old.version),
            "to": str(self.change.new.version),
            "starts": self.starts.isoformat(),
            "days": self.days,
            "may_ship": self.ends.isoformat(),
        }
