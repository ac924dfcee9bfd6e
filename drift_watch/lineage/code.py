"""A model's logic as it was written, from which lines are quoted."""

import ast
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from drift_watch.lineage.logic import DECLARED, Quote, Unreadable, Use

Uses = Mapping[str, tuple[str, ...]]  # the columns that a model reads, by parent
DIALECTS = ("duckdb", "postgres", "snowflake", "bigquery", "databricks", "redshift")
# Raised when a release corrects the readers, so that what an earlier one stored is not trusted.
READER_VERSION = 3
MAX_CHARACTERS = 1_000_000
_MOST_QUOTED = 300


@dataclass(frozen=True)
class Code:
    """A model's source text, and the file that it is in."""

    text: str
    file: str

    @cached_property
    def lines(self) -> list[str]:
        return [line.strip() for line in self.text.split("\n")]

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    def quote(self, line: int, use: Use) -> Quote:
        return Quote(file=self.file, line=line, text=self.line(line)[:_MOST_QUOTED], use=use)

    def holds(self, quote: Quote) -> bool:
        """Whether the quoted text really is on that line."""
        return bool(quote.text) and quote.text in self.line(quote.line)

    def own_lines(self, quoted: Iterable[Quote] = ()) -> dict[int, str]:
        """The model's own source, by line number."""
        return dict(enumerate(self.text.split("\n"), start=1))


@dataclass(frozen=True)
class Sql(Code):
    """A model's SQL and, for dbt, its template and how its result is loaded."""

    dialect: str = "duckdb"
    template: Code | None = None  # what it was compiled from
    other_branch: str | None = None  # the same template, if is_incremental() had gone the other way
    branching_lines: tuple[int, ...] = ()  # of the template
    is_all_it_runs: bool = False  # so a parent that it does not name is not read
    # How its result is loaded: the outputs that decide which rows are kept ("*" is all)...
    merged_on: tuple[str, ...] = ()
    filtered_on: tuple[tuple[str, str], ...] = ()  # ...parents' columns that do...
    added: tuple[str, ...] = ()  # ...and columns that the loading adds.
    functions: tuple[str, ...] = ()  # users' own that read no table, each as schema.name
    project_functions: tuple[str, ...] = ()  # all that its dbt project defines, without schemas

    @property
    def branches(self) -> list[str]:
        """The other branch's lines are numbered on from the last of this one's."""
        if self.other_branch is None:
            return [self.text]
        return [self.text, "\n" * len(self.lines) + self.other_branch]

    def quote(self, line: int, use: Use) -> Quote:
        if self.template is None:
            return super().quote(line, use)
        written = self.template.lines
        if line > len(self.lines):
            text = self.branches[-1].split("\n")[line - 1].strip()
            if text not in self.lines:
                words = set(re.findall(r"\w+", text))
                nearest = max(
                    self.branching_lines or range(1, len(written) + 1),
                    key=lambda n: len(words.intersection(re.findall(r"\w+", written[n - 1]))),
                )
                return self.template.quote(nearest, use)
            line = self.lines.index(text) + 1
        text, source = self.line(line), None
        if written.count(text) == 1 == self.lines.count(text):
            source = f"{self.template.file}:{written.index(text) + 1}"
        return super().quote(line, use).model_copy(update={"compiled": True, "source": source})

    def holds(self, quote: Quote) -> bool:
        if self.template and not quote.compiled:
            return self.template.holds(quote)
        return super().holds(quote)


@dataclass(frozen=True)
class Python(Code):
    """A whole module, of which one function builds the asset."""

    entry: int = 1  # a line of that function's decorators or signature
    inputs: Mapping[str, str] = field(default_factory=dict)  # the parent that each parameter holds
    constants: Mapping[str, object] = field(default_factory=dict)  # that it takes from outside
    dialect: str = "duckdb"  # of the SQL that it runs
    unseen_input: Unreadable | None = None  # a way in that is not in its code, as an IO manager
    connects: tuple[str, ...] = ()  # the user's own functions that only open a connection
    without_index: tuple[str, ...] = ()  # the inputs that are loaded from a database

    def own_lines(self, quoted: Iterable[Quote] = ()) -> dict[int, str]:
        """Only the asset's function and those quoted, as the module may hold secrets."""
        wanted, lines = {self.entry, *(quote.line for quote in quoted)}, super().own_lines()
        try:
            nodes = list(ast.walk(ast.parse(self.text)))
        except (SyntaxError, ValueError, RecursionError):
            return {}
        functions = [
            range(min(part.lineno for part in (node, *node.decorator_list)), node.end_lineno + 1)
            for node in nodes
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.end_lineno
        ]
        around = (min((f for f in functions if n in f), key=len, default=[n]) for n in wanted)
        return {n: lines[n] for n in sorted({n for span in around for n in span}) if n in lines}


@dataclass(frozen=True)
class Declared(Code):
    """The columns that a person says a model reads. Any of them may change any output."""

    uses: tuple[tuple[str, str | None], ...] = ()  # one to a line: a parent, and a column or None

    @classmethod
    def of(
        cls, uses: Uses, file: str, notes: Mapping[tuple[str, str], str] | None = None
    ) -> "Declared":
        """From the columns used of each parent, written out as lines that can be quoted."""
        pairs = tuple((table, c) for table, columns in uses.items() for c in (None, *columns))
        notes = notes or {}
        text = "\n".join(f"{t}.{c}{notes.get((t, c), '')}" if c else t for t, c in pairs)
        return cls(text, file + DECLARED, pairs)

    @staticmethod
    def checked(given: object) -> Uses | Unreadable:
        """A user's declaration as columns by parent, or why it is malformed."""
        if isinstance(given, Mapping):
            uses = {t: [c] if isinstance(c, str) else c or [] for t, c in given.items()}
            lists = [names for names in uses.values() if isinstance(names, list | tuple)]
            names = [*uses, *(name for names in lists for name in names)]
            if len(lists) == len(uses) and all(isinstance(name, str) for name in names):
                return {table: tuple(columns) for table, columns in uses.items()}
        fix = "Give each parent's name with a list of its columns."
        return Unreadable("its declared column uses are malformed", fix)
