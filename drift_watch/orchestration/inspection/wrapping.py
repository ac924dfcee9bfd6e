"""The one edit that adds drift-watch to the file with a project's definitions."""

import ast
import os
import tokenize
from difflib import unified_diff
from pathlib import Path
from typing import NamedTuple


class Edit(NamedTuple):
    file: Path
    before: list[str]
    after: list[str]
    encoding: str

    @property
    def shown_name(self) -> str:
        return Path(os.path.relpath(self.file)).as_posix()

    @property
    def diff(self) -> str:
        old, new = ([line.rstrip("\r\n") for line in side] for side in (self.before, self.after))
        name = self.shown_name
        return "\n".join(unified_diff(old, new, f"a/{name}", f"b/{name}", n=2, lineterm=""))

    def apply(self) -> None:
        self.file.write_text("".join(self.after), encoding=self.encoding, newline="")


def wrapping(file: Path, name: str, config: Path) -> Edit:
    """The edit that wraps the definitions of that name, once the file has finished with them."""
    with tokenize.open(file) as opened:
        encoding = opened.encoding
    with file.open(encoding=encoding, newline="") as opened:
        before = opened.readlines()
    body = ast.parse("".join(before)).body
    end = "\r\n" if before[0].endswith("\r\n") else "\n"
    lines = [line if line.endswith(("\n", "\r")) else line + end for line in before]
    last = max((n for n, node in enumerate(body) if _binds(node, name)), default=len(body) - 1)
    is_after_a_function = isinstance(body[last], ast.FunctionDef)
    path, imports = _path_to(config, file, body[: last + 1])
    call = [end] * (1 + is_after_a_function) + [f"{name} = with_drift_watch({name}, {path}){end}"]
    at = body[last].end_lineno or len(lines)
    lines[at:at] = call
    leading = [node for node in body[: last + 1] if isinstance(node, ast.Import | ast.ImportFrom)]
    at = (leading[-1].end_lineno or 0) if leading else at
    lines[at:at] = [line + end for line in imports]
    return Edit(file, before, lines, encoding)


def _binds(statement: ast.stmt, name: str) -> bool:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return statement.name == name
    return any(
        (isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store))
        or (isinstance(node, ast.alias) and (node.asname or node.name) == name)
        or (isinstance(node, ast.FunctionDef) and node.name == name)
        for node in ast.walk(statement)
    )


def _path_to(config: Path, file: Path, body: list[ast.stmt]) -> tuple[str, list[str]]:
    """Python for the config's path, whatever the working directory, and the imports to add."""
    *folders, name = Path(os.path.relpath(config.resolve(), file.parent)).parts
    ups = folders.count("..")
    home = f"Path(__file__).parents[{ups}]" if ups else "Path(__file__).parent"
    imports = (
        node for node in body if isinstance(node, ast.ImportFrom) and node.module == "pathlib"
    )
    has_path = any(_binds(node, "Path") for node in imports)
    lines = [] if has_path else ["from pathlib import Path"]
    rest = "/".join([*folders[ups:], name])
    return f'{home} / "{rest}"', [*lines, "from drift_watch import with_drift_watch"]
