"""The project's modules and SQL files that an asset's functions use. Nothing is imported."""

import ast
import linecache
import os
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.machinery import PathFinder
from itertools import islice
from pathlib import Path
from types import FunctionType
from typing import NamedTuple

from drift_watch.core.decoding import read_text
from drift_watch.core.errors import DriftWatchError
from drift_watch.lineage.code import MAX_CHARACTERS, Source
from drift_watch.lineage.python.calls import dotted_name
from drift_watch.lineage.python.imports import imported
from drift_watch.lineage.python.modules import parsed_module
from drift_watch.lineage.python.scopes import writes_in
from drift_watch.orchestration.loading.python import functions

_INSTALLED = {"site-packages", "dist-packages"}
_NOT_SEARCHED = {*_INSTALLED, "node_modules", "target", "dbt_packages", "__pycache__"}
_MOST_FOLDERS = 5_000


class Module(NamedTuple):
    name: str
    package: str
    path: Path
    text: str


@dataclass
class ProjectFiles:
    """`home` is the folder from which files are shown."""

    home: Path
    modules: dict[Path, Module] = field(default_factory=dict)
    attributes: set[str] = field(default_factory=set)  # that the code uses, of any object
    _texts: set[str] = field(default_factory=set)  # its strings
    _followed: set[tuple[Path, str]] = field(default_factory=set)
    _packages: set[str] = field(default_factory=set)  # of the functions themselves

    def add(self, function: FunctionType) -> None:
        """Add a function's module, and all that the function and its factories use."""
        path, known = Path(function.__code__.co_filename), function.__globals__
        text, name = functions.module_text(function), known.get("__name__", "")
        module = self.modules.setdefault(
            path, Module(name, known.get("__package__") or "", path, text)
        )
        self._packages.add(name.partition(".")[0])
        with suppress(SyntaxError, ValueError, RecursionError):  # the analyzer reports these
            line = function.__code__.co_firstlineno
            for node in parsed_module(text).body:
                first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
                if first <= line <= (node.end_lineno or 0):
                    self._follow(module, node)

    def is_of_the_project(self, function: FunctionType) -> bool:
        """Whether it is a `def` in one of the project's modules."""
        is_added = Path(function.__code__.co_filename) in self.modules
        is_named = function.__code__.co_name != "<lambda>"
        return is_named and (is_added or self._module(function.__module__) is not None)

    def line_of(self, function: FunctionType) -> int:
        """Where a function that was added begins, in the text of all the files."""
        paths = list(self.modules)
        before = paths[: paths.index(Path(function.__code__.co_filename))]
        lines = sum(self.modules[path].text.count("\n") + 1 for path in before)
        return lines + function.__code__.co_firstlineno

    def joined(self, constants: Iterable[object]) -> tuple[str, tuple[Source, ...]]:
        """The text of all the files. A SQL file is among them if the code has its name."""
        files: list[tuple[Path, str, str | None, str]] = [
            (m.path, m.text, m.name, m.package) for m in self.modules.values()
        ]
        for path in self._named_sql_files({*self._texts, *map(str, constants)}):
            with suppress(DriftWatchError):  # so reading it makes the asset assumed
                files.append(
                    (path, read_text(path, MAX_CHARACTERS).replace("\r\n", "\n"), None, "")
                )
        sources, start = list[Source](), 0
        for path, text, module, package in files:
            file = shown(path, self.home)
            if any(source.file == file for source in sources):
                file = path.as_posix()
            sources.append(Source(file, start, path.absolute().as_posix(), module, package))
            start += text.count("\n") + 1
        return "\n".join(text for _, text, _, _ in files), tuple(sources)

    def _follow(self, module: Module, code: ast.AST) -> None:
        body = getattr(code, "body", None) if isinstance(code, _DEFINITIONS) else None
        parts = [code] if body is None else [*body, *filter(None, [getattr(code, "args", None)])]
        nodes = [node for part in parts for node in ast.walk(part)]
        inner: dict[str, str] = {}
        for node in nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                inner |= imported(node, module.package)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                self._texts.add(node.value)
        for name in (dotted_name(n) for n in nodes if isinstance(n, ast.Name | ast.Attribute)):
            first, *others = name.split(".")
            if first in inner:
                self._follow_import([*inner[first].split("."), *others])
            self._follow_name(module, first, others)
        self.attributes.update(node.attr for node in nodes if isinstance(node, ast.Attribute))

    def _follow_name(self, module: Module, name: str, attributes: list[str]) -> None:
        key = (module.path, ".".join([name, *attributes]))
        if key in self._followed or len(attributes) > 8:
            return
        self._followed.add(key)
        for statement, tests in writes_in(parsed_module(module.text)).get(name, ()):
            if isinstance(statement, ast.Import | ast.ImportFrom):
                dotted = imported(statement, module.package)[name]
                self._follow_import([*dotted.split("."), *attributes])
            elif not isinstance(statement, ast.ClassDef):
                for part in (statement, *tests):
                    self._follow(module, part)

    def _follow_import(self, parts: list[str]) -> None:
        for length in range(1, len(parts)):
            module = self._module(".".join(parts[:length]))
            if module and parts[length] in writes_in(parsed_module(module.text)):
                self.modules.setdefault(module.path, module)
                self._follow_name(module, parts[length], parts[length + 1 :])

    def _module(self, name: str) -> Module | None:
        package = name.partition(".")[0]
        if package == "drift_watch" and package not in self._packages:
            return None
        if (path := _file_of(name)) is None or path.suffix != ".py":
            return None
        is_standard = path.is_relative_to(sysconfig.get_path("stdlib"))
        if package not in self._packages and (is_standard or _INSTALLED.intersection(path.parts)):
            return None
        linecache.checkcache(str(path))  # a run would import it as it is now
        text = "".join(linecache.getlines(str(path)))
        try:
            parsed_module(text)
        except (SyntaxError, ValueError, RecursionError):
            return None
        return Module(
            name, name if path.stem == "__init__" else name.rpartition(".")[0], path, text
        )

    def _named_sql_files(self, texts: set[str]) -> list[Path]:
        """Those whose name is a string of the code, or is put together as in `f"{name}.sql"`."""
        names = {text.rpartition("/")[2] for text in texts}
        if not (written := {name for name in names if name.endswith(".sql")}):
            return []
        endings = {name.rpartition("}")[2] for name in written}
        return [
            path
            for path in self._sql_files()
            if path.name in written
            or any(path.name.removesuffix(ending) in names for ending in endings)
        ]

    def _sql_files(self) -> list[Path]:
        """Those below the project's folder, and below the package of each module."""
        roots = {self.home, Path.cwd()}
        for module in self.modules.values():
            depth = min(module.package.count("."), len(module.path.absolute().parents) - 1)
            roots.add(module.path.absolute().parents[depth])
        outermost = (r for r in roots if not any(r.parent.is_relative_to(o) for o in roots - {r}))
        installed = (root for root in roots if _NOT_SEARCHED.intersection(root.parts))
        return sorted({path for root in {*outermost, *installed} for path in _sql_below(root)})


_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def _file_of(name: str) -> Path | None:
    """One that a function imports when it runs may not be loaded yet."""
    if name in sys.modules:
        file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
        return Path(file) if file else None
    parent, _, last = name.rpartition(".")
    folders = None
    if parent in sys.modules:
        folders = list(getattr(sys.modules[parent], "__dict__", {}).get("__path__", ()))
    elif parent:
        folders = [str(f.parent)] if (f := _file_of(parent)) and f.stem == "__init__" else []
    spec = PathFinder.find_spec(last, folders)
    return Path(spec.origin) if spec and spec.origin else None


@lru_cache(maxsize=16)
def _sql_below(root: Path) -> list[Path]:
    found: list[Path] = []
    for folder, inner, files in islice(os.walk(root), _MOST_FOLDERS):
        # A folder called `day=…` holds data, and may have thousands more.
        inner[:] = [n for n in inner if n[0] != "." and "=" not in n and n not in _NOT_SEARCHED]
        found += (Path(folder, name) for name in files if name.endswith(".sql"))
    return found


def shown(path: Path, home: Path) -> str:
    return path.relative_to(home).as_posix() if path.is_relative_to(home) else path.name
