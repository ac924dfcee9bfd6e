"""Every setting. `docs/configuration.md` describes them."""

import re
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field

from drift_watch.drift.patterns import Pattern
from drift_watch.errors import unknown
from drift_watch.periods import Grain
from drift_watch.records import Setting
from drift_watch.tree.thresholds import Thresholds


def _names_as_keys(given: object) -> object:
    """Where there is nothing to set, a list of names will do."""
    given = _as_list(given)
    if isinstance(given, list) and all(isinstance(name, str) for name in given):
        return {name: {} for name in given}
    if isinstance(given, dict):
        return {name: {} if value is None else value for name, value in given.items()}
    return given


def _as_list(given: object) -> object:
    return [given] if isinstance(given, str) else given


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(unknown("time zone", name, available_timezones())) from None
    return name


def _without_password(url: str) -> str:
    if "://" not in url:
        raise ValueError("write a SQLAlchemy URL, such as sqlite:///drift_watch.db")
    credentials = url.partition("://")[2].rpartition("@")[0]
    if not url.startswith("sqlite") and (":" in credentials or "password=" in url.lower()):
        raise ValueError("keep passwords out of the config: set DRIFT_WATCH_STORE instead")
    return url


def _web_address(url: str) -> str:
    if not re.fullmatch(r"https?://\S+", url):
        raise ValueError("write an address that begins with http:// or https://")
    return url


Selections = Annotated[tuple[str, ...], BeforeValidator(_as_list), Field(min_length=1)]


class ColumnSettings(Setting):
    meaning: str | None = None


class TableSettings(Setting):
    table: str | None = None
    time_column: str | None = None
    period: Grain = "day"
    timezone: Annotated[str, AfterValidator(_known_zone)] = "UTC"
    reread_periods: int | None = Field(default=None, ge=1)
    due_hours: float = Field(default=24, ge=0, le=24 * 366)
    columns: Annotated[dict[str, ColumnSettings], BeforeValidator(_names_as_keys)] = Field(
        default_factory=dict
    )


class ReportSettings(Setting):
    owner: str | None = None
    live: bool | None = None


class PatternSettings(Pattern):
    tables: Selections | None = None  # every watched table, if not given


class DriftWatchConfig(Setting):
    """What `drift_watch.yaml` holds. Nested settings may be given as plain dicts."""

    watch: Selections
    database: Path | None = None
    sql_folder: Path | None = None
    platform_owner: str = "the platform owner"
    tables: Annotated[dict[str, TableSettings], BeforeValidator(_names_as_keys)] = Field(
        default_factory=dict
    )
    reports: Annotated[dict[str, ReportSettings], BeforeValidator(_names_as_keys)] = Field(
        default_factory=dict
    )
    patterns: tuple[PatternSettings, ...] = ()
    thresholds: Thresholds = Field(default_factory=Thresholds)
    rerun_checks: bool = True
    history_days: int = Field(default=120, ge=1, le=3660)
    schedule: str = "0 * * * *"
    store: Annotated[str, AfterValidator(_without_password)] = "sqlite:///.drift-watch/store.db"
    deployment: str = Field(default="default", min_length=1)
    dagster_url: Annotated[str, AfterValidator(_web_address)] = "http://localhost:3000"
