"""Read the files of one command, with progress and notices on standard error."""

import secrets
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from rich.text import Text

from drift_watch.cli.files import file_options as option
from drift_watch.cli.output import console
from drift_watch.core.errors import DriftWatchError, printable, unknown
from drift_watch.core.periods import known_zone, now
from drift_watch.warehouse.adapters.duckdb import DuckDBRelation
from drift_watch.warehouse.files.options import ReadOptions
from drift_watch.warehouse.files.reader import open_table
from drift_watch.warehouse.privacy.policy import Privacy
from drift_watch.warehouse.profiling.profile import TableProfile

if TYPE_CHECKING:
    from drift_watch.monitoring.detection.finding import PeriodProfile
    from drift_watch.monitoring.detection.tuning import Tuning
    from drift_watch.monitoring.file_history import PeriodCut

_MOST_NOTICES = 20


class FileSession:
    def __init__(
        self,
        table: str | None,
        dates: option.DateOrder | None,
        decimal: option.DecimalMark | None,
        encoding: str | None,
        text: Sequence[str] | None,
        nulls: Sequence[str] | None,
        sensitive: Sequence[str] | None,
    ) -> None:
        self._notices: list[str] = []
        self._options = ReadOptions(
            table,
            dates.value if dates else None,
            decimal.value if decimal else None,
            encoding,
            tuple(text or ()),
            tuple(nulls or ()),
            tuple(sensitive or ()),
            self._notices.append,
        )
        self.marked = dict.fromkeys(sensitive or (), True)
        # Nothing is stored, so a key that lasts as long as the command will do for comparing.
        self._privacy = Privacy(self.marked, secrets.token_bytes(32))
        self._console = console(stderr=True)
        self._status = self._console.status("Starting")

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._status.start()
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._status.stop()
        more = len(self._notices) - _MOST_NOTICES
        notices = [*self._notices[:_MOST_NOTICES], *[f"And {more:,} more notices."] * (more > 0)]
        for notice in [] if error else notices:
            self._console.print(printable(notice), style="yellow", soft_wrap=True)

    def status(self, text: str) -> None:
        self._status.update(Text(printable(text)))

    def name_of(self, file: str) -> str:
        return self._options.table or Path(file).name.partition(".")[0].strip("*?") or "table"

    def opened(
        self, file: str, text: Sequence[str] = (), hidden: Sequence[str] = (), **more: Any
    ) -> AbstractContextManager[DuckDBRelation]:
        """`more` are further `ReadOptions`."""
        self.status(f"Reading {file}")
        options = self._options
        text, hidden = (*options.text, *text), (*options.hidden, *hidden)
        return open_table(file, replace(options, text=text, hidden=hidden, **more))

    def profile(self, file: str, *, comparable: bool) -> TableProfile:
        with self.opened(file) as table:
            self.status(f"Profiling {file}")
            return table.profile_whole(self._privacy if comparable else Privacy(self.marked))

    def history(self, file: str, cut: "PeriodCut") -> tuple[list["PeriodProfile"], int]:
        from drift_watch.monitoring.file_history import history_of

        try:
            known_zone(cut.calendar.timezone)
        except ValueError as error:
            raise DriftWatchError(f"--timezone: {error}") from None
        with self.opened(file) as table:
            self.status(f"Profiling {file}")
            return history_of(file, table, cut, self._privacy, self._options, now())

    def require_columns(self, columns: Collection[str], muted: Sequence[str] | None = None) -> None:
        """Before anything is printed: a misspelt --sensitive must not show the column."""
        for name in (*self.marked, *self._options.text, *(muted or ())):
            if columns and name not in columns:
                raise DriftWatchError(unknown("column", name, columns))


def tuning_from(
    sensitivity: option.SensitivityChoice, muted: Sequence[str] | None, country: str | None
) -> "Tuning":
    from drift_watch.monitoring.detection.calendar.public_holidays import check_country
    from drift_watch.monitoring.detection.tuning import EVERY_KIND, Tuning

    if country:
        check_country(country)
    return Tuning(
        sensitivity.value, country, muted_by_column=dict.fromkeys(muted or (), EVERY_KIND)
    )
