"""Where an asset's logic is written."""

import inspect
from collections.abc import Sequence
from pathlib import Path

from drift_watch.config.loading import LoadedConfig
from drift_watch.core.decoding import decode
from drift_watch.core.errors import DriftWatchError
from drift_watch.lineage.code import MAX_CHARACTERS, Code, Declared, Python, Sql
from drift_watch.lineage.graph import NO_SOURCE
from drift_watch.lineage.logic import Unreadable
from drift_watch.orchestration.compat import AssetGraph, AssetNode
from drift_watch.orchestration.compat.definitions import function_of, inputs_of
from drift_watch.orchestration.loading.declared import metadata, name_of
from drift_watch.orchestration.loading.python.asset_constants import constants_of
from drift_watch.orchestration.loading.python.asset_resources import with_resources
from drift_watch.orchestration.loading.python.functions import module_text

SQL_KEY = "drift_watch/sql"
USES_KEY = "drift_watch/uses"


def declared_uses(node: AssetNode, config: LoadedConfig) -> object:
    """The columns that the config, or else the asset's metadata, says it reads. Not validated."""
    table = config.settings.tables.get(name_of(node.key))
    return metadata(node, USES_KEY) if table is None or table.uses is None else table.uses


def code_of(
    node: AssetNode, config: LoadedConfig, assets: AssetGraph, sensors: Sequence[object]
) -> Code | Unreadable:
    """An asset's declared uses; or else its SQL, from metadata or the folder; or its Python."""
    if (given := declared_uses(node, config)) is not None:
        checked = Declared.checked(given)
        return (
            checked if isinstance(checked, Unreadable) else Declared.of(checked, name_of(node.key))
        )
    code = _sql(node, config) or _python(node, config)
    return with_resources(code, node, assets, sensors) if isinstance(code, Python) else code


def declared_sql(node: AssetNode, config: LoadedConfig) -> Sql | None:
    """An asset's SQL, from its metadata or the folder, if it has any that can be read."""
    return code if isinstance(code := _sql(node, config), Sql) else None


def _sql(node: AssetNode, config: LoadedConfig) -> Code | Unreadable | None:
    name, settings = name_of(node.key), config.settings
    sql = metadata(node, SQL_KEY)
    if isinstance(sql, Path) or (isinstance(sql, str) and sql.endswith(".sql")):
        return _sql_file(config.folder / sql, config)
    if isinstance(sql, str):
        return Sql(sql.replace("\r\n", "\n"), f"{name} (SQL)", settings.dialect)
    if settings.sql_folder:
        folder = config.path(settings.sql_folder)
        exact = folder / f"{name}.sql"
        found = [exact] if exact.is_file() else sorted(folder.rglob(f"{node.key.path[-1]}.sql"))
        if len(found) > 1:
            reason = f"{len(found)} files in the SQL folder are called {found[0].name}"
            return Unreadable(reason, f"Name the right one in its {SQL_KEY} metadata.")
        if found:
            return _sql_file(found[0], config)
    return None


def _sql_file(path: Path, config: LoadedConfig) -> Code | Unreadable:
    shown = _shown(path, config.folder)
    try:
        with path.open("rb") as file:
            text = decode(file.read(4 * MAX_CHARACTERS + 4), shown)
    except OSError as error:
        return Unreadable(f"{shown} cannot be read ({error.strerror})", "Check its path.")
    except DriftWatchError:
        return Unreadable(f"{shown} is not text", "Save it as UTF-8.")
    return Sql(text, shown, config.settings.dialect)


def _python(node: AssetNode, config: LoadedConfig) -> Code | Unreadable:
    function = function_of(node.assets_def.node_def) if node.is_materializable else None
    if not inspect.isfunction(function):
        return NO_SOURCE
    if hasattr(function, "__wrapped__"):
        return Unreadable("it has a decorator, which may change what it does", NO_SOURCE.mend)
    if not (text := module_text(function)):
        return NO_SOURCE
    parameters = inspect.signature(function).parameters
    inputs = {n: name_of(key) for n, key in inputs_of(node.assets_def).items() if n in parameters}
    file = _shown(Path(function.__code__.co_filename), config.folder)
    line, constants = function.__code__.co_firstlineno, constants_of(function, text)
    return Python(text, file, line, inputs, constants, config.settings.dialect)


def _shown(path: Path, home: Path) -> str:
    return path.relative_to(home).as_posix() if path.is_relative_to(home) else path.name
