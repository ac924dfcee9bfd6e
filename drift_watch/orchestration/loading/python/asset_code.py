"""Where an asset's logic is written."""

from collections.abc import Sequence
from pathlib import Path, PurePath

from drift_watch.config.loading import LoadedConfig
from drift_watch.core.decoding import decode
from drift_watch.core.errors import DriftWatchError
from drift_watch.lineage.code import MAX_CHARACTERS, Code, Declared, Op, Python, Sql
from drift_watch.lineage.flows import NotUnderstoodError
from drift_watch.lineage.graph import NO_SOURCE
from drift_watch.lineage.logic import Unreadable
from drift_watch.orchestration.compat import AssetGraph, AssetNode
from drift_watch.orchestration.loading.declared import metadata, name_of, table_name
from drift_watch.orchestration.loading.python.asset_constants import (
    constants_of,
    digest_of_closure,
    settings_of,
)
from drift_watch.orchestration.loading.python.asset_ops import ops_of, parents_given
from drift_watch.orchestration.loading.python.asset_resources import methods_of, with_resources
from drift_watch.orchestration.loading.python.project_files import ProjectFiles, shown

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
    return own_code_of(node, config, assets, sensors)


def own_code_of(
    node: AssetNode, config: LoadedConfig, assets: AssetGraph, sensors: Sequence[object]
) -> Code | Unreadable:
    """An asset's SQL or Python, whatever uses are declared for it."""
    return _sql(node, config) or _python(node, config, assets, sensors)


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
    file = shown(path, config.folder)
    try:
        with path.open("rb") as opened:
            text = decode(opened.read(4 * MAX_CHARACTERS + 4), file)
    except OSError as error:
        return Unreadable(f"{file} cannot be read ({error.strerror})", "Check its path.")
    except DriftWatchError:
        return Unreadable(f"{file} is not text", "Save it as UTF-8.")
    return Sql(text, file, config.settings.dialect)


def table_of(node: AssetNode, config: LoadedConfig) -> tuple[str, ...]:
    """An asset's qualified name in SQL."""
    table = config.settings.tables.get(name_of(node.key))
    return table_name(node, table.table if table else None) or tuple(node.key.path[-2:])


def _python(
    node: AssetNode, config: LoadedConfig, assets: AssetGraph, sensors: Sequence[object]
) -> Code | Unreadable:
    if not node.is_materializable:
        return NO_SOURCE
    try:
        ops, result = ops_of(node)
    except NotUnderstoodError as error:
        return error.unreadable
    files, main = ProjectFiles(config.folder), ops[result.op].function
    for function in (main, *(op.function for op in ops)):
        files.add(function)
    methods = [methods_of(op, node, files) for op in ops]
    constants = constants_of(list(files.modules.values()), main)
    graph = tuple(
        Op(
            files.line_of(op.function),
            op.inputs,
            tuple(op.definition.output_dict),
            settings_of(op.function),
            {name: files.line_of(method) for name, method in own.items()},
            digest_of_closure(op.function),
        )
        for op, own in zip(ops, methods, strict=True)
    )
    of_factories = [value for op in graph for value in op.constants.values()]
    paths = [value for value in constants.values() if isinstance(value, PurePath)]
    text, sources = files.joined([*of_factories, *paths])
    siblings = [assets.get(key) for key in sorted(node.assets_def.keys - {node.key})]
    others = {key for each in siblings for key in each.parent_keys} - {node.key, *node.parent_keys}
    code = Python(
        text,
        sources[0].file,
        graph[result.op].entry,
        dict(pair for op in ops for pair in parents_given(op)),
        constants,
        config.settings.dialect,
        files=sources,
        folder=Path.cwd().as_posix(),
        graph=graph,
        result=result,
        siblings={name_of(each.key): table_of(each, config) for each in siblings},
        read_for_siblings={
            name_of(key): table_of(assets.get(key), config) for key in sorted(others)
        },
    )
    return with_resources(code, ops, list(files.modules.values()), node, assets, sensors)
