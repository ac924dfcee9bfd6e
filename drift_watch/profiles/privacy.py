"""Which columns' values may be kept. The others' are kept as keyed hashes, or not at all."""

import hmac
import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from drift_watch.profiles.profile import ColumnProfile

KEY_VARIABLE = "DRIFT_WATCH_HASH_KEY"
_FEWEST_TO_AVERAGE = 10  # the mean of fewer rows gives too much of them away


def _key_from_environment() -> bytes:
    return os.environ.get(KEY_VARIABLE, "").encode()


@dataclass(frozen=True)
class Privacy:
    marked: Mapping[str, bool] = field(default_factory=dict)  # sensitive or not, by column
    key: bytes = field(default_factory=_key_from_environment, repr=False)
    everything: bool = False  # but for the columns marked as not sensitive

    def applied(
        self, name: str, column: ColumnProfile, rows: int, duplicates: int
    ) -> ColumnProfile:
        present = rows - column.nulls
        unrepeated = present * (1 - duplicates / rows) if rows else 0
        is_mostly_distinct = column.kind == "text" and column.distinct > unrepeated / 2
        # In a table of few columns most rows repeat another, and that says nothing of privacy.
        is_mostly_distinct &= column.distinct > present / 8
        by_default = self.everything or is_mostly_distinct
        if not self.marked.get(name, self.marked.get(name.casefold(), by_default)):
            return column
        hidden = ["min", "max", "quantiles", "mean_time"]
        if present < _FEWEST_TO_AVERAGE or column.distinct < 2:
            hidden += ["mean", "std", "geometric_mean"]
        values = None
        if self.key and column.values is not None:
            values = {self._hashed(value): count for value, count in column.values.items()}
        return column.model_copy(
            update=dict.fromkeys(hidden) | {"values": values, "sensitive": True}
        )

    def _hashed(self, value: str) -> str:
        return hmac.new(self.key, value.encode(), "sha256").hexdigest()[:12]
