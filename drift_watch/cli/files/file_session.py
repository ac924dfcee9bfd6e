"""Read the files of one command, with progress and notices on standard error."""

import secrets
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from rich.text import Text

from drift_watch.cli.options import DateOrder, DecimalMark
from drift_watch.cli.output import console
from drift_watch.core.errors import DriftWatchError, printable, unknown
from drift_watch.core.periods import known_zone
from drift_watch.core.wording import plural
from drift_watch.warehouse.adapters.duckdb import DuckDBRelation
from drift_watch.warehouse.files.options import ReadOptions
from drift_watch.warehouse.files.reader import open_table
from drift_watch.warehouse.privacy.policy import Privacy
from drift_watch.warehouse.profiling.profile import TableProfile

if TYPE_CHECKING:
    from drift_watch.monitoring.detection.finding import PeriodProfile
    from drift_watch.monitoring.file_history import PeriodCut

_MOST_NOTICES = 20


class FileSession:
    """Opens files with a command's reading options, and prints the notices when it ends."""

    def __init__(
        self,
        table: str | None = None,
        dates: DateOrder | None = None,
        decimal: DecimalMark | None = None,
        encoding: str | None = None,
        text: Sequence[str] | None = None,
        nulls: Sequence[str] | None = None,
        sensitive: Sequence[str] | None = None,
    ) -> None:
        self._notices: list[str] = []
        text, nulls, hidden = tuple(text or ()), tuple(nulls or ()), tuple(sensitive or ())
        notify = self._notices.append
        self._options = ReadOptions(table, dates, decimal, encoding, text, nulls, hidden, notify)
        self.marked = dict.fromkeys(hidden, True)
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
        notices = [
            *self._notices[:_MOST_NOTICES],
            *[f"And {plural(more, 'more notice')}."] * (more > 0),
        ]
        for notice in [] if error else notices:
            self._console.print(printable(notice), style="yellow", soft_wrap=True)

    def status(self, text: str) -> None:
        self._status.update(Text(printable(text)))

    def name_of(self, file: str) -> str:
        return self._options.table or Path(file).name.partition(".")[0].strip("*?") or "table"

    def opened(
        self, file: str, text: Sequence[str] = (), hidden: Sequence[str] = (), **more: Any
    ) -> AbstractContextManager[DuckDBRelation]:
        """Open the file as a table. `more` are further `ReadOptions`."""
        self.status(f"Reading {file}")
        options = self._options
        text, hidden = (*options.text, *text), (*options.hidden, *hidden)
        return open_table(file, replace(options, text=text, hidden=hidden, **more))

    def profile(self, file: str, *, comparable: bool) -> TableProfile:
        with self.opened(file) as table:
            self.status(f"Profiling {file}")
            return table.profile_all(self._privacy if comparable else Privacy(self.marked))

    def history(self, file: str, cut: "PeriodCut") -> tuple[list["PeriodProfile"], int]:
        from drift_watch.monitoring.file_history import profile_by_period

        try:
            known_zone(cut.calendar.timezone)
        except ValueError as error:
            raise DriftWatchError(f"--timezone: {error}") from None
        with self.opened(file) as table:
            self.status(f"Profiling {file}")
            return profile_by_period(file, table, cut, self._privacy, self._options)

    def require_columns(self, columns: Collection[str], muted: Sequence[str] | None = None) -> None:
        """Refuse a column that the file lacks: a misspelt --sensitive would hide nothing."""
        for name in (*self.marked, *self._options.text, *(muted or ())):
            if columns and name not in columns:
                raise DriftWatchError(unknown("column", name, columns))
