"""What decides the rows of each dbt node, for comparing two versions of a project."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from drift_watch.lineage.dbt.artifacts import Manifest, Resource
from drift_watch.lineage.dbt.branches import other_branch
from drift_watch.lineage.dbt.loading import hooks_of, merged_on
from drift_watch.lineage.dbt.templates import UNKNOWN_VARIABLE, Templates
from drift_watch.lineage.graph import reachable
from drift_watch.lineage.logic import Unreadable
from drift_watch.lineage.versions import Definition, SavedSql, digest_of, without_ephemerals

Variables = Mapping[str, object] | None

_VARIABLE = re.compile(r"""\bvar\(\s*(?:['"](\w+)['"])?""")
_OF_A_RUN = re.compile(r"run_started_at|invocation_id|datetime\.(utc)?now")
_KEEPING = ("incremental", "snapshot")


class Definitions:
    """`variables` are the project's own, if they are known."""

    def __init__(
        self, manifest: Manifest, templates: Templates, dialect: str, variables: Variables
    ) -> None:
        self._manifest, self._templates, self._dialect = manifest, templates, dialect
        self._variables = variables
        self._with_variables = replace(templates, variables=variables)
        self._macros = cache(self._text_of_macros)

    def of(self, resource: Resource, saved: SavedSql | None = None) -> Definition:
        """With `saved`, as the run that saved that SQL had it. Its macros then are not known."""
        if saved:
            update = {"raw_code": saved.template, "compiled_code": saved.sql}
            own = self.of(resource.model_copy(update=update))
            is_same = own.written == resource.raw_code and not resource.depends_on.macros
            is_known = is_same and not _VARIABLE.search(own.written)
            return own if is_known else own.model_copy(update={"source": None})
        file, config = resource.original_file_path, resource.config
        if resource.resource_type == "seed":
            settings = {"rows": resource.checksum.get("checksum", ""), **config.of_loading}
            return Definition(file=file, settings=settings, unrunnable="it is a seed")
        if resource.resource_type == "metric":
            return Definition(file=file, settings={"definition": self._of_metric(resource)})
        if not resource.is_built_by_code:
            return Definition(file=file)
        hooks, keeps = hooks_of(resource, self._templates), config.materialized in _KEEPING
        is_custom = self._templates.has_custom_materialization(resource)
        queries, is_all_sql = self._queries(resource)
        settings = {
            **(config.of_loading if keeps else {}),
            "materialization": config.materialized if keeps or is_custom else "",
            "hooks": digest_of(" ".join(" ".join(hooks).split())) if hooks else "",
            "sql_header": config.sql_header,
            "functions": self._of_functions(resource),
        }
        macros = self._macros(resource.depends_on.macros)
        unrunnable = "its hooks change its rows" if hooks else None
        return Definition(
            queries=queries,
            is_all_sql=is_all_sql,
            dialect=self._dialect,
            file=file,
            written=resource.raw_code.replace("\r\n", "\n"),
            source=self._source(resource),
            settings={name: value for name, value in settings.items() if value},
            has_run_stamps=bool(_OF_A_RUN.search(f"{resource.raw_code} {macros}")),
            merged_on=merged_on(resource, hooks),
            unrunnable="it is a snapshot" if config.materialized == "snapshot" else unrunnable,
        )

    def _branches(self, resource: Resource, compiled: str) -> tuple[tuple[str, ...], bool]:
        """The queries of a model that compiled to this, and whether they are all that it has."""
        compiled = compiled.replace("\r\n", "\n")
        other = other_branch(resource, compiled, self._templates)
        queries = [compiled]
        if other and not isinstance(other, Unreadable):
            queries.insert(0 if other.is_full_refresh else 1, other.sql)
        plain = tuple(without_ephemerals(sql, self._dialect) for sql in queries)
        return plain, not isinstance(other, Unreadable)

    def _queries(self, resource: Resource) -> tuple[tuple[str, ...], bool]:
        if resource.language != "sql":
            return (), False
        if compiled := resource.compiled_code:
            return self._branches(resource, compiled)
        rendered = self._rendered(resource)
        return rendered, bool(rendered)

    def _rendered(self, resource: Resource) -> tuple[str, ...]:
        """As dbt would compile it with no `--vars`. Empty if only dbt can tell."""
        templates = self._with_variables
        if self._source(resource) is None or templates.replaces_builtins:
            return ()
        ways = (False, True) if resource.config.materialized == "incremental" else (False,)
        texts = [templates.render(resource.raw_code, resource, way) for way in ways]
        is_known = all(text and text.strip() and UNKNOWN_VARIABLE not in text for text in texts)
        return tuple(dict.fromkeys(map(str, texts))) if is_known else ()

    def _source(self, resource: Resource) -> str | None:
        macros = self._macros(resource.depends_on.macros)
        names = set(_VARIABLE.findall(f"{resource.raw_code} {macros}"))
        if names and self._variables is None:
            return None
        given = dict(self._variables or {})
        given |= own if isinstance(own := given.get(resource.package_name), dict) else {}
        used = {name: given[name] for name in given if name in names or "" in names}
        template = " ".join(resource.raw_code.split())
        return digest_of(json.dumps([template, macros, used], sort_keys=True, default=str))

    def _text_of_macros(self, called: tuple[str, ...]) -> str:
        """Of those that are not dbt's own."""
        macros = self._manifest.macros
        found = macros.keys() & called
        found |= reachable(found, lambda i: macros.keys() & macros[i].depends_on.macros)
        builtin = ("dbt", f"dbt_{self._manifest.metadata.adapter_type}")
        texts = (
            macros[i].macro_sql for i in sorted(found) if macros[i].package_name not in builtin
        )
        return " ".join(" ".join(texts).split())

    def _of_functions(self, resource: Resource) -> str:
        functions = self._manifest.functions
        called = functions.keys() & resource.depends_on.nodes
        called |= reachable(called, lambda i: functions.keys() & functions[i].depends_on.nodes)
        return digest_of(" ".join(functions[i].raw_code for i in sorted(called))) if called else ""

    def _of_metric(self, metric: Resource) -> str:
        models = self._manifest.semantic_models
        own = json.dumps([metric.type_params, metric.filter], sort_keys=True, default=str)
        read = (models[i] for i in sorted(models.keys() & metric.depends_on.nodes))
        measures = [each for model in read for each in model.measures if f'"{each.name}"' in own]
        return digest_of(repr([_without_nulls(json.loads(own)), measures]))


def _without_nulls(value: object) -> object:
    """Each release of dbt adds keys that are empty."""
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
