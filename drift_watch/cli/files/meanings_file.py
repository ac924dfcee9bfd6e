"""`--meanings`: columns' descriptions, as `column: text` or in one of dbt's YAML files."""

from collections.abc import Collection, Iterator
from pathlib import Path

from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.core.yaml_file import read_yaml
from drift_watch.monitoring.detection.finding import Evaluation, PeriodProfile
from drift_watch.monitoring.meaning.check import MeaningReview, review


def review_meanings(
    path: Path | None, table: str, periods: list[PeriodProfile], evaluations: list[Evaluation]
) -> MeaningReview | None:
    """Compare the data with the descriptions in the file, if one was given."""
    columns = {name for period in periods for name in period.profile.columns}
    return review(_read_meanings(path, table, columns), periods, evaluations) if path else None


def _read_meanings(path: Path, table: str, columns: Collection[str]) -> dict[str, str]:
    """Descriptions by the data's column names. If the file has several tables, of `table`."""
    data = read_yaml(path).data
    tables = dict(_dbt_tables(data))
    if len(tables) > 1 and table not in tables:
        raise DriftWatchError(f"{path} describes several tables: {unknown('table', table, tables)}")
    given = tables.get(table, next(iter(tables.values()))) if tables else data
    if not isinstance(given, dict) or any(isinstance(t, dict | list) for t in given.values()):
        raise DriftWatchError(f"{path}: write one `column: its description` per line.")
    actual = {name.casefold(): name for name in columns} | {name: name for name in columns}
    meanings = {}
    for name, text in given.items():
        column = actual.get(name, actual.get(name.casefold()))
        if column is None and columns and not tables:
            raise DriftWatchError(f"{path}: {unknown('column', name, columns)}")
        if column and text:
            meanings[column] = text
    if columns and not meanings:
        raise DriftWatchError(f"{path} describes none of the columns of {table}.")
    return meanings


def _dbt_tables(data: object) -> Iterator[tuple[str, dict[str, object]]]:
    if isinstance(data, dict) and "name" in data and isinstance(data.get("columns"), list):
        described = (c for c in data["columns"] if isinstance(c, dict) and "name" in c)
        yield str(data["name"]), {str(c["name"]): c.get("description") for c in described}
    elif isinstance(data, dict | list):
        for part in data.values() if isinstance(data, dict) else data:
            yield from _dbt_tables(part)
