"""The arguments of a call. One that is not listed as known could change what it does."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from drift_watch.lineage.flows import NotUnderstoodError
from drift_watch.lineage.python.data import Frame, Series
from drift_watch.lineage.python.known import words
from drift_watch.lineage.python.names import names_in
from drift_watch.lineage.python.values import Function, Value, lost, not_understood

if TYPE_CHECKING:
    from drift_watch.lineage.python.expressions import Evaluator

# What a call does with these is followed. Any other is a setting: data in it decides the rows.
_OPERANDS = words(
    """aggfunc by column columns data default expr fill_value func index key keys labels left
    left_on lower mapper objs on other params right right_on sql subset to_replace upper value
    values con path by_left by_right group_by index_column items mapping"""
)


@dataclass(frozen=True)
class Call:
    name: str  # as a reason shows it
    arguments: list[Value]
    keywords: dict[str, Value]
    line: int
    reader: "Evaluator"  # of the code that makes the call
    last_line: int = 0

    @property
    def values(self) -> list[Value]:
        return [*self.arguments, *self.keywords.values()]

    def named(self, signature: str) -> "Call":
        """With every argument under its name. As in Python, those after `*` must be keywords."""
        positional = signature.partition("*")[0].split()
        if len(self.arguments) > len(positional):
            raise self.refusal(f"argument number {len(positional) + 1}")
        if others := self.keywords.keys() - words(signature):
            raise self.refusal(f"the argument {min(others)}")
        keywords = dict(zip(positional, self.arguments, strict=False)) | self.keywords
        self.decide_by([value for name, value in keywords.items() if name not in _OPERANDS])
        return replace(self, arguments=[], keywords=keywords)

    def get(self, name: str, default: Value = None) -> Value:
        return self.keywords.get(name, default)

    def names(self, argument: str) -> list[str] | None:
        """The columns that an optional argument names. None if it is not given."""
        return None if (given := self.get(argument)) is None else names_in(given, self.line)

    def flag(self, name: str, default: bool) -> bool:
        value = self.get(name, default)
        if not isinstance(value, bool):
            raise self.refusal(f"a value for {name} other than True or False")
        return value

    @property
    def is_by_columns(self) -> bool:
        axis = self.get("axis", 0)
        if axis not in (0, 1, "index", "columns"):
            raise self.refusal("an unknown value for axis")
        return axis in (1, "columns")

    def decide_by(self, test: Value) -> None:
        self.reader.decide_by(test, self.line)

    def results(self, value: Value, given: Frame | Series) -> Value:
        """The value, with each function in it replaced by what that makes of `given`."""
        if isinstance(value, list | dict):
            items = [*value, *value.values()] if isinstance(value, dict) else value
            return [self.results(item, given) for item in items]
        return self.reader.repeat(value, self.line, given) if isinstance(value, Function) else value

    def refusal(
        self, argument: str = "", *, may_read_any_table: bool = False
    ) -> NotUnderstoodError:
        what = f"calls {self.name}()" + (f" with {argument}" if argument else "")
        return not_understood(what, self.line, may_read_any_table=may_read_any_table)

    def unseen(self, *, may_read_any_table: bool) -> Exception:
        what = f"calls {self.name}(), whose code drift-watch cannot see"
        return lost(what, self.line, may_read_any_table=may_read_any_table)
