"""Which columns' values may be kept. The others' are kept as keyed hashes, or not at all.

A column is *personal* if its values may be about a person. It is *sensitive* if its values are not
kept: because it is personal, because that is in *doubt*, as it is for bare ten-digit numbers, or
because it is text that is mostly distinct, such as an order id.
"""

import hmac
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from drift_watch.warehouse.privacy import recognition, whole_rows
from drift_watch.warehouse.privacy.names import category_by_name
from drift_watch.warehouse.privacy.reasons import Doubt, Reason
from drift_watch.warehouse.privacy.values import may_be_personal, personal_part
from drift_watch.warehouse.profiling.profile import ColumnProfile, TableProfile

KEY_VARIABLE = "DRIFT_WATCH_HASH_KEY"
MASK = "•••"
STRAY = "(a personal value)…"  # it ends as a cut value does, so nothing takes it for a real one
_FEWEST_TO_AVERAGE = 10  # the mean of fewer values gives too much of them away
_AVERAGES = ("mean", "std", "geometric_mean")
_LEADING_DIGITS = 4  # enough to follow a measure's level, and too few to tell who has a number

Profiles = Sequence[TableProfile]  # of one table
Seen = Mapping[str, Collection[str]]  # by column: distinct values, which may be more than are kept
Doubts = Mapping[str, Doubt]  # by column


@dataclass(frozen=True)
class Privacy:
    """Decides which of a table's columns are personal, and hides their values in profiles."""

    marked: Mapping[str, bool] = field(default_factory=dict)  # personal or not, by column
    key: bytes = field(default_factory=lambda: os.getenv(KEY_VARIABLE, "").encode(), repr=False)
    known: Callable[[str], Reason | None] = lambda _: None  # from the lineage, or from before
    unkept: Collection[str] = ()  # columns that are usually mostly distinct
    doubts: Doubts = field(default_factory=dict)  # that are usual for a column
    may_be_one_person: bool = False  # whose details are then the same in every row

    def marking(self, name: str) -> bool | None:
        return marking_of(self.marked, name)

    def protected(self, profiles: Profiles, seen: Sequence[Seen] = ()) -> list[TableProfile]:
        """The profiles, safe to store. What is personal in one is hidden in all."""
        reasons = self.personal_in(profiles, seen)
        return [
            self.hiding(profile, reasons, self.doubts_in([profile], seen[number : number + 1]))
            for number, profile in enumerate(profiles)
        ]

    def hiding(
        self, profile: TableProfile, personal: Mapping[str, Reason], doubts: Doubts | None = None
    ) -> TableProfile:
        columns = {
            name: self._column(name, profile, personal.get(name), (doubts or {}).get(name))
            for name in profile.columns
        }
        return self.hiding_rows(profile.model_copy(update={"columns": columns}))

    def hiding_rows(self, profile: TableProfile) -> TableProfile:
        """Without what a sample of whole rows showed of the columns that are hidden."""
        return whole_rows.without_hidden(
            profile, is_stray, lambda name: self.marking(name) is False
        )

    def withholds(self, name: str) -> bool:
        """Whether it is known to be personal before it is read, and so is sent in no whole row."""
        if (marking := self.marking(name)) is not None:
            return marking
        reason = self.known(name)
        # An object with an address in it has other fields, and a total is no one's own.
        return bool(
            category_by_name(name)
            or (reason and reason.by != "values" and not reason.is_aggregated)
        )

    def nested_fields(
        self, fields: TableProfile, seen: Seen, reason: Reason | None
    ) -> dict[str, ColumnProfile]:
        """The fields of one column, safe to store. `reason` is why that column is personal."""
        own = replace(self, known=lambda _: None if reason and reason.by == "values" else reason)
        return own.protected([fields], [seen])[0].columns

    def personal_in(self, profiles: Profiles, seen: Sequence[Seen] = ()) -> dict[str, Reason]:
        """The personal columns of these profiles, and why each is."""
        found: dict[str, Reason] = {}
        for name, table, values in self._examined(profiles, seen):
            if name not in found and (reason := self._reason(name, table, values)):
                found[name] = reason
        return found

    def doubts_in(self, profiles: Profiles, seen: Sequence[Seen] = ()) -> dict[str, Doubt]:
        """The columns whose values cannot be told from personal ones."""
        found: dict[str, Doubt] = {}
        for name, table, values in self._examined(profiles, seen):
            column = table.columns[name]
            earlier = found.get(name) or column.doubt or self.doubts.get(name)
            if doubt := earlier or recognition.doubted(name, column, values):
                found[name] = doubt
        return found

    def _examined(
        self, profiles: Profiles, seen: Sequence[Seen]
    ) -> Iterator[tuple[str, TableProfile, Collection[str]]]:
        """Each column that the config does not overrule, with the values that are known of it."""
        for number, profile in enumerate(profiles):
            for name, column in profile.columns.items() if profile.rows else ():
                if self.marking(name) is not False:
                    kept = () if column.sensitive else column.values or ()
                    yield name, profile, seen[number].get(name, ()) if seen else kept

    def _reason(self, name: str, table: TableProfile, values: Collection[str]) -> Reason | None:
        column = table.columns[name]
        earlier = column.personal if column.personal and column.personal.is_recognised else None
        reason = earlier or recognition.recognised(name, column, values, table.columns)
        if self.marking(name):
            return Reason(by="marking", category=reason and reason.category)
        reason = reason or self.known(name)
        if reason and reason.is_aggregated and column.kind == "number":
            return None
        category = reason.category if reason else None
        is_possible = category is None or recognition.can_contain(column, category)
        # A column that has had personal values stays hidden, even if its type changes.
        return reason if is_possible or (reason and reason.by == "values") else None

    def _column(
        self, name: str, table: TableProfile, reason: Reason | None, doubt: Doubt | None
    ) -> ColumnProfile:
        column, is_overruled = table.columns[name], self.marking(name) is False
        if is_overruled or not table.rows:
            return column if column.sensitive else column.model_copy(update={"most_frequent": None})
        is_hidden = reason or doubt or column.sensitive or name in self.unkept
        is_one_text = column.distinct == 1 and (column.mean_length or 0) > 3
        is_hidden = is_hidden or (self.may_be_one_person and is_one_text)
        if not (is_hidden or _is_key_like(column, table)):
            return _without_strays(name, column)
        update: dict[str, object] = {"sensitive": True, "values": column.values}
        update["personal"] = reason or column.personal
        update["doubt"] = None if update["personal"] else doubt or column.doubt
        if column.values and not column.sensitive:
            hashed = {self._hashed(value): count for value, count in column.values.items()}
            update["values"] = hashed if self.key else None
            update["most_frequent"] = column.most_frequent or max(hashed.values())
        if reason and not reason.allows_averages:
            update |= dict.fromkeys((*_AVERAGES, "mean_time"))
        hidden = without_values(column, table.rows)
        if update["doubt"] and column.kind == "number":
            update |= _rounded_figures(column, hidden)
        return hidden.model_copy(update=update)

    def _hashed(self, value: str) -> str:
        return hmac.new(self.key, value.encode(), "sha256").hexdigest()[:12]


def marking_of(marked: Mapping[str, bool], name: str) -> bool | None:
    """Whether the column is marked as personal or as not, under its name in any case.

    To mark one of its fields as personal marks the whole column, whose text has that field in it.
    """
    own = name.casefold()
    if any(is_so and column.casefold().startswith(f"{own}.") for column, is_so in marked.items()):
        return True
    alike = (is_so for column, is_so in marked.items() if column.casefold() == own)
    return marked.get(name, next(alike, None))


def without_values(column: ColumnProfile, rows: int) -> ColumnProfile:
    """Drop the values. Counts and shapes stay, and so do averages that give no value away."""
    hidden = ["values", "min", "max", "quantiles"]
    are_alike = (column.std or 0) < 1e-4 * abs(column.mean or 0)  # so the mean has their digits
    if column.distinct < _FEWEST_TO_AVERAGE or are_alike:
        hidden += _AVERAGES
    if column.distinct < 3 or rows - column.nulls < _FEWEST_TO_AVERAGE:
        hidden += ["mean_time"]
    return column.model_copy(update=dict.fromkeys(hidden))


def rounded(figure: float) -> float:
    """Round to the first few digits. An int stays an int."""
    return type(figure)(Decimal(f"{figure:.{_LEADING_DIGITS}g}"))


def _rounded_figures(column: ColumnProfile, hidden: ColumnProfile) -> dict[str, object]:
    """Long numbers may be a measure, so the figures that cannot be kept exactly are rounded."""
    lost = [name for name in ("min", "max", *_AVERAGES) if getattr(hidden, name) is None]
    figures = {name: (figure := getattr(column, name)) and rounded(figure) for name in lost}
    return figures | {"quantiles": column.quantiles and tuple(map(rounded, column.quantiles))}


def shown(value: str, column: str | None = None) -> str:
    """The value, or a mask if it looks personal, as a long number does in some columns."""
    is_a_stray = column is not None and is_stray(value, column)
    return MASK if is_a_stray or may_be_personal(value, column or "") else value


def is_stray(value: str, column: str) -> bool:
    """Whether this value must be hidden in a column whose other values are kept."""
    return bool(personal_part(value, column)) or recognition.has_a_long_number(value, column)


def _without_strays(name: str, column: ColumnProfile) -> ColumnProfile:
    """A column that is not personal may have a few values that are. Replace those."""
    update: dict[str, object] = {"most_frequent": None}  # which its values show
    if column.kind == "text" and any(is_stray(value, name) for value in column.values or ()):
        counts: Counter[str] = Counter()
        for value, count in (column.values or {}).items():
            counts[STRAY if is_stray(value, name) else value] += count
        update["values"] = dict(counts.most_common())
    return column.model_copy(update=update)


def _is_key_like(column: ColumnProfile, table: TableProfile) -> bool:
    """Whether it is text in which most values are distinct."""
    if column.kind != "text" or ((column.mean_length or 0) <= 3 and column.distinct < 50):
        return False  # a few short codes, however few the rows
    # One blank or default may fill most rows, and a replay may repeat the rest.
    filler = max((column.values or {}).values(), default=0) if column.distinct >= 10 else 0
    rest = table.rows - column.nulls - filler
    return column.distinct > rest * max((1 - table.duplicates / table.rows) / 2, 1 / 8)
